"""Read `sc.settings` without importing scanpy, which would double the start-up time of the command."""

import sys
from typing import Any


def get_scanpy_setting(name: str, default: Any) -> Any:
    """Return `default` if scanpy has not been imported, since nothing can then have changed the setting."""
    return getattr(sys.modules["scanpy"].settings, name) if "scanpy" in sys.modules else default
