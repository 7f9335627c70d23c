"""Messages and progress bars, at the level of `sc.settings.verbosity`."""

import sys
import warnings
from collections.abc import Iterable
from pathlib import Path

from tqdm import tqdm

from .._validation import Message, ParameterWarning
from .scanpy_settings import get_scanpy_setting

_WARNING, _INFO = 1, 2  # levels of sc.Verbosity


def info(message: str) -> None:
    if get_scanpy_setting("verbosity", _WARNING) >= _INFO:
        print(message, file=get_scanpy_setting("logfile", sys.stderr))


def warn(message: Message) -> None:
    warnings.warn(ParameterWarning(message), skip_file_prefixes=(str(Path(__file__).parents[1]),))


def track_progress[Item](items: Iterable[Item], total: int, label: str) -> Iterable[Item]:
    """Show a progress bar in an interactive session, once the iteration has taken two seconds."""
    verbosity = get_scanpy_setting("verbosity", _WARNING)
    is_interactive = sys.stderr.isatty() or "ipykernel" in sys.modules or verbosity >= _INFO
    is_quiet = not is_interactive or verbosity < _WARNING
    return items if is_quiet else tqdm(items, desc=label, total=total, delay=2, leave=False)
