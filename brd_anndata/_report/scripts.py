"""The JavaScript of a result's page: Bokeh and DataTables from the installed packages, and explorer.js."""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple


class PageScripts(NamedTuple):
    sources: list[str]  # in the order of execution
    table_module: str  # DataTables is an ES module, which explorer.js imports from a blob

    def format_policy(self) -> str:
        """The `script-src` that admits these scripts and no other."""
        digests = (b64encode(sha256(source.encode()).digest()).decode() for source in self.sources)
        return " ".join([*(f"'sha256-{digest}'" for digest in digests), "blob:"])


def load_page_scripts() -> PageScripts:
    import itables.options
    from bokeh.resources import Resources

    explorer = (files(__package__) / "templates" / "explorer.js").read_text(encoding="utf-8")
    bokeh = Resources("inline", components=["bokeh", "bokeh-api"], minified=True, log_level="warn").js_raw
    return PageScripts([*bokeh, explorer], Path(itables.options.dt_bundle).read_text(encoding="utf-8"))
