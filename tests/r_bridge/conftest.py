import shlex
from pathlib import Path

import pytest

import r_bridge
from brd_anndata._r.session import load_scripts, require_packages, start_r
from brd_anndata.cli._exchange import answer_request


@pytest.fixture(scope="session")
def require_r():
    """Skip unless rpy2, R and the named R packages are installed."""

    def skip_if_missing(*packages):
        try:
            start_r()
            require_packages(*packages)
        except ImportError as error:
            pytest.skip(str(error))

    return skip_if_missing


@pytest.fixture
def evaluate_r(require_r):
    """Evaluate R code in a new environment that contains simulated data and the R package's functions.

    Only `system2` is replaced: it answers the request in this process, which saves Python's start-up time.
    """
    require_r()
    from rpy2 import rinterface, robjects

    @rinterface.rternalize
    def run_exchange(arguments):
        answer_request(Path(shlex.split(arguments[1])[0]))
        return 0

    package = load_scripts.__wrapped__(Path(r_bridge.__file__).with_name("brd") / "R")
    package["system2"] = robjects.r("function(run) function(command, args, ...) run(args)")(run_exchange)
    package["find_command"] = robjects.r("function() 'brd'")
    environment = rinterface.baseenv["new.env"](parent=package)

    def evaluate(code):
        return robjects.r["eval"](rinterface.parse(code), environment)

    evaluate(Path(__file__).with_name("simulated.R").read_text())
    yield evaluate  # noqa: PT022 (the frame keeps run_exchange alive; R does not)
