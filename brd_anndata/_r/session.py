"""Start the embedded R on first use, and report what to install if that fails."""

import re
import shutil
from functools import cache
from pathlib import Path
from typing import Any

SCRIPT_DIRECTORY = Path(__file__).parent
_INSTALL_R = "`sudo apt install r-base-dev libtirpc-dev` (or from https://cran.r-project.org)"
_INSTALL_EXTRA = "`pip install 'brd-anndata[r]'`"


@cache
def start_r() -> Any:
    """Initialize R once, and return rpy2's low-level interface."""
    try:
        from rpy2 import situation
    except ImportError:
        r_hint = "" if shutil.which("R") else f"Install R with {_INSTALL_R}. "
        raise ImportError(f"Calling R requires rpy2. {r_hint}Install rpy2 with {_INSTALL_EXTRA}.") from None

    r_home = situation.get_r_home()
    if not r_home or not Path(r_home, "bin").is_dir():
        raise ImportError(
            f"R was not found{f' in R_HOME={r_home}' if r_home else ''}. Install it with {_INSTALL_R}, "
            "or set R_HOME to the directory that `R RHOME` prints."
        )
    try:
        from rpy2 import rinterface

        rinterface.initr()
    except Exception as error:  # The type depends on how rpy2 was built: cffi has its own.
        if re.search("R_getVar|R_ParentEnv", str(error)):
            raise ImportError(
                f"The installed rpy2 requires a newer R than the one in {r_home}. "
                "Upgrade R, or run `pip install 'rpy2-rinterface<3.6.6'`."
            ) from error
        raise ImportError(
            f"rpy2 could not start the R in {r_home}: {error}. Rebuild it for this R with "
            "`pip install --force-reinstall --no-cache-dir rpy2-rinterface`."
        ) from error
    return rinterface


@cache
def load_scripts(directory: Path = SCRIPT_DIRECTORY) -> Any:
    """Return an R environment with the definitions of the scripts in `directory`."""
    r = start_r()
    # Under the base namespace, the user's workspace cannot mask base functions.
    environment = r.baseenv["new.env"](parent=r.baseenv[".BaseNamespaceEnv"])
    for script in sorted(directory.glob("*.R")):
        r.baseenv["eval"](r.parse(script.read_text(encoding="utf-8")), environment)
    return environment


def require_packages(*packages: str) -> None:
    """Raise one ImportError that names every missing R package."""
    missing = [name for name in packages if not load_scripts()["is_installed"](name)[0]]
    if missing:
        quoted = ", ".join(f'"{name}"' for name in missing)
        raise ImportError(
            f"Required R packages are not installed: {', '.join(missing)}. In R, run "
            f'`install.packages("BiocManager"); BiocManager::install(c({quoted}))`.'
        )
