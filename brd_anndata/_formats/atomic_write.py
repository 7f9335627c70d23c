"""Write files so that a failure or an interrupt leaves the existing ones unchanged."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def write_atomically(path: str | PathLike) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` only if the block succeeds."""
    target = Path(path).expanduser().resolve()
    _check_not_directory(target)
    with write_files_atomically(target.parent) as temporary_directory:
        yield temporary_directory / target.name


@contextmanager
def write_files_atomically(directory: str | PathLike, obsolete_files: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield an empty directory. If the block succeeds, its files move into `directory`, all or none.

    `obsolete_files` are deleted in the same transaction.
    """
    target = Path(directory).expanduser().resolve()
    existing_parent = next(path for path in (target, *target.parents) if path.exists())
    if not existing_parent.is_dir():
        raise NotADirectoryError(f"{existing_parent} is a file, but a directory is expected.")
    try:
        temporary_directory = TemporaryDirectory(dir=existing_parent, prefix=".brd-")
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(existing_parent)) from None
    with temporary_directory as root:
        staging_directory = Path(root, "new")
        staging_directory.mkdir()
        yield staging_directory
        new_files = sorted(path for path in staging_directory.rglob("*") if path.is_file())
        moves = {path: target / path.relative_to(staging_directory) for path in new_files}
        for source, destination in moves.items():
            _check_not_directory(destination)
            if destination.exists():
                shutil.copymode(destination, source)
        replaced_files = list(filter(Path.exists, dict.fromkeys([*obsolete_files, *moves.values()])))
        if len(moves) == 1 and replaced_files == list(moves.values()):
            new_files[0].replace(replaced_files[0])  # one rename, so the file exists at every instant
        else:
            _move_files({path: Path(root, str(i)) for i, path in enumerate(replaced_files)} | moves)


def _check_not_directory(path: Path) -> None:
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a directory, but a file path is expected.")


def _move_files(moves: dict[Path, Path]) -> None:
    with ExitStack() as rollback:
        for source, destination in moves.items():
            destination.parent.mkdir(parents=True, exist_ok=True)
            # Registered first, because an interrupt can arrive between any two statements.
            rollback.callback(_undo_move, source, destination)
            source.replace(destination)
        rollback.pop_all()


def _undo_move(source: Path, destination: Path) -> None:
    if destination.exists() and not source.exists():
        destination.replace(source)
