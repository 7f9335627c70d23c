"""Messages and progress bars, at the level of `sc.settings.verbosity`."""

import sys
import warnings
from collections.abc import Iterable
from pathlib import Path

import scanpy as sc
from tqdm import tqdm

from .._validation import Message, ParameterWarning


def info(message: str) -> None:
    if sc.settings.verbosity >= sc.Verbosity.info:
        print(message, file=sc.settings.logfile)


def warn(message: Message) -> None:
    warnings.warn(ParameterWarning(message), skip_file_prefixes=(str(Path(__file__).parents[1]),))


def track_progress[Item](items: Iterable[Item], total: int, label: str) -> Iterable[Item]:
    """Show a progress bar in an interactive session, once the iteration has taken two seconds."""
    verbosity = sc.settings.verbosity
    is_interactive = sys.stderr.isatty() or "ipykernel" in sys.modules or verbosity >= sc.Verbosity.info
    is_quiet = not is_interactive or verbosity < sc.Verbosity.warning
    return items if is_quiet else tqdm(items, desc=label, total=total, delay=2, leave=False)
