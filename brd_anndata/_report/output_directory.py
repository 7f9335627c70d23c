"""Replace the files of an output directory atomically, and only with permission."""

import errno
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from .._formats.atomic_write import write_files_atomically
from .._validation import Parameter, TemplateException
from .page import PAGE_FILE

# Lists the files of the last run, so that the next run deletes those and no others.
MANIFEST_FILE = ".brd-files"
_CAPACITY_ERRNOS = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}
_OUTPUT_DIRECTORY = Parameter("output_directory")


class OutputExistsError(TemplateException, FileExistsError):
    """An existing path would be replaced."""


@contextmanager
def stage_output_directory(
    output_directory: Path, *, overwrite: bool, input_paths: Collection[Path] = ()
) -> Iterator[Path]:
    """Yield an empty directory whose files move into `output_directory` if the block succeeds."""
    target = output_directory.expanduser().resolve()
    if file := next(filter(Path.is_file, (target, *target.parents)), None):
        raise OutputExistsError(t"{file} is a file. Pass a directory as {_OUTPUT_DIRECTORY}.")
    previous_files = _read_manifest(target)
    _check_overwrite([*previous_files, target / PAGE_FILE], input_paths, overwrite=overwrite)
    with write_files_atomically(target, previous_files) as staging_directory:
        try:
            yield staging_directory
        except OSError as error:
            if error.errno not in _CAPACITY_ERRNOS:
                raise
            # A failed write names no path, or a temporary one.
            raise OSError(error.errno, error.strerror, str(output_directory)) from error
        new_files = filter(Path.is_file, staging_directory.rglob("*"))
        names = sorted(path.relative_to(staging_directory).as_posix() for path in new_files)
        _check_overwrite([target / name for name in names], input_paths, overwrite=overwrite)
        (staging_directory / MANIFEST_FILE).write_text("\n".join(names), encoding="utf-8")


def _read_manifest(directory: Path) -> list[Path]:
    if not (manifest := directory / MANIFEST_FILE).is_file():
        return []
    paths = [directory / name for name in manifest.read_text(encoding="utf-8").splitlines()]
    return [path for path in paths if path.is_file() and path.resolve().is_relative_to(directory)]


def _check_overwrite(paths: Iterable[Path], input_paths: Collection[Path], *, overwrite: bool) -> None:
    for path in filter(Path.exists, paths):
        if path.is_dir() or any(map(path.samefile, input_paths)):
            kind = "a directory" if path.is_dir() else "an input"
            raise OutputExistsError(
                t"{path} is {kind}, and would be replaced. Specify another {_OUTPUT_DIRECTORY}."
            )
        if not overwrite:
            raise OutputExistsError(
                t"{path} exists. Pass {Parameter('overwrite', True)} to replace the results, or specify "
                t"another {_OUTPUT_DIRECTORY}."
            )
