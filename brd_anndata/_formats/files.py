"""Input files: extensions, decompression, the size limit, and errors that state a location."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

from .._validation import Message, Parameter, ParameterError

MAX_BYTES = 4 * 2**30
# The extensions of formats that are not read, and the alternative to each.
UNSUPPORTED_FORMATS = {
    ".xls .xlsb .ods .numbers": "Save the table as xlsx or CSV. If it is text, use the extension .tsv.",
    ".parquet .feather .arrow .pkl .pickle .npy .npz .mat .sav .dta .json": "Save the table as CSV or h5ad.",
    ".h5mu": "Save one modality as h5ad.",
    ".soft": "Download the series matrix file from GEO.",
    ".gctx": "Convert the file to GCT.",
    ".rdata .rda .h5seurat .qs .qs2": "Save the object with R's saveRDS.",
    ".zip .tar .tgz .7z .rar .bz2 .xz .zst": "Extract the archive first.",
    ".cel .idat .bam .sam .cram .fastq .fq .pdf .docx": "Pass a table of expression values.",
}


def make_parse_error(path: Path, message: Message, line_number: int | None = None) -> ParameterError:
    location = f"{path}, line {line_number}" if line_number else path
    return ParameterError(t"{location}: {message}")


@contextmanager
def convert_read_errors(path: Path, format_name: str) -> Iterator[None]:
    """Convert the various exceptions that libraries raise for an invalid file into one."""
    try:
        yield
    except ParameterError, PermissionError, BlockingIOError, IsADirectoryError:
        raise
    except UnicodeError as error:
        raise make_encoding_error(path, getattr(error, "encoding", "text")) from None
    except (
        OSError,
        EOFError,
        LookupError,
        AttributeError,
        TypeError,
        ValueError,
        zlib.error,
        BadZipFile,
        ParseError,
    ) as error:
        message = f"this {format_name} is truncated, corrupt or in another format ({str(error).strip()})."
        raise make_parse_error(path, message) from error


def make_encoding_error(path: Path, encoding: str, line_number: int | None = None) -> ParameterError:
    message = (
        t"the file is not {encoding.upper()} text. Save it as UTF-8, or specify its encoding, such as "
        t"{Parameter('encoding', 'cp1252')} or {Parameter('encoding', 'utf-16')}."
    )
    return make_parse_error(path, message, line_number)


def check_encoding(encoding: str) -> None:
    try:
        "".encode(encoding)
    except LookupError, TypeError:
        raise ParameterError(
            t"{Parameter('encoding', encoding)} is unknown. Common ones are 'utf-8', 'cp1252' and 'utf-16'."
        ) from None


def check_extension(path: Path) -> None:
    extension = get_extension(path)
    for extensions, hint in UNSUPPORTED_FORMATS.items():
        if extension in extensions.split():
            raise make_parse_error(path, f"the {extension} format is not supported. {hint}")


def get_extension(path: Path) -> str:
    """Return the extension that identifies the format: '.gct' for 'a.GCT.gz'."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def is_workbook(path: Path) -> bool:
    return get_extension(path) in {".xlsx", ".xlsm"}


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def open_file(path: Path, mode: str = "rb", **options: Any) -> IO[Any]:
    opener: Any = gzip.open if is_gzipped(path) else open
    return opener(path, mode, **options)


def check_size(path: Path, byte_count: int) -> None:
    if byte_count > MAX_BYTES:
        raise make_parse_error(
            path, f"tables are limited to {MAX_BYTES / 2**30:g} GiB uncompressed. Use h5ad or zarr."
        )
