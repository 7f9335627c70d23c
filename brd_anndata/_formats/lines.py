"""A text file or a worksheet as numbered lines."""

import csv
import re
from pathlib import Path
from typing import NamedTuple

from . import files
from .files import (
    check_encoding,
    check_extension,
    check_size,
    convert_read_errors,
    is_workbook,
    make_encoding_error,
    make_parse_error,
    open_file,
)
from .workbook import FieldValue, read_worksheet

CHUNK_SIZE = 2**17
# The "surrogateescape" error handler represents the undecodable byte 0xNN as U+DCNN.
UNDECODABLE_BYTE = re.compile("[\udc80-\udcff]")
BINARY_SIGNATURES = {
    "\x1f\udc8b": "gzip",
    "PK\x03\x04": "zip or xlsx",
    "\udc89HDF": "HDF5",
    "PAR1\x15": "parquet",
}


class Line(NamedTuple):
    number: int
    text: str
    # Only for a row of a worksheet, which needs no splitting. Its `text` serves to identify the format.
    values: list[FieldValue] | None = None

    def split(self, delimiter: str) -> list[str]:
        return split_fields(self.text, delimiter) if self.values is None else list(map(str, self.values))


def split_fields(text: str, delimiter: str) -> list[str]:
    if text and delimiter != " " and '"' not in text:  # csv limits a field's length, which MaxQuant exceeds
        return [field.strip() for field in text.split(delimiter)]
    try:
        fields = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error as error:
        raise ValueError(f"Cannot split the row that starts with {text[:40]!r}: {error}.") from None
    return [field.strip() for field in fields]


def read_lines(path: Path, *, encoding: str = "utf-8", sheet: str | None = None) -> list[Line]:
    """Return the lines that contain more than delimiters."""
    check_encoding(encoding)
    check_extension(path)
    check_size(path, path.stat().st_size)
    with convert_read_errors(path, "file"):
        if is_workbook(path):
            lines = [Line(n, "\t".join(map(str, row)), row) for n, row in read_worksheet(path, sheet).items()]
        else:
            lines = [Line(number, text) for number, text in enumerate(_read_text_lines(path, encoding), 1)]
    lines = [line for line in lines if line.text.lstrip(' \t\xa0,;|"')]
    if not lines:
        raise make_parse_error(path, "the file is empty.")
    lines = [
        line if line.text.isascii() else _resolve_undecodable_bytes(path, line, encoding) for line in lines
    ]
    if binary_line := next((line for line in lines if "\0" in line.text), None):
        message = "found a NUL byte, so the file is corrupt or binary. Save it again as UTF-8."
        raise make_parse_error(path, message, binary_line.number)
    return lines


def _read_text_lines(path: Path, encoding: str) -> list[str]:
    texts: list[str] = []
    options = {"encoding": encoding, "errors": "surrogateescape"}
    with open_file(path, "rt", newline="", **options) as file:
        first_line = file.readline(files.MAX_BYTES)
    if name := next(
        (name for start, name in BINARY_SIGNATURES.items() if first_line.startswith(start)), None
    ):
        raise make_parse_error(path, f"expected text, but the file is in {name} format. Check its extension.")
    # A lone CR is part of a field, unless the file has CR line endings.
    newline = None if first_line.endswith("\r") else "\n"
    size = 0
    with open_file(path, "rt", newline=newline, **options) as file:
        while chunk := file.read(CHUNK_SIZE) + file.readline(files.MAX_BYTES - size + 1):
            start = int(not size and chunk.startswith("\ufeff"))
            check_size(path, size := size + len(chunk))
            # For long lines, find() is several times faster than split().
            while start < len(chunk):
                end = chunk.find("\n", start) % (len(chunk) + 1)  # -1 becomes the end of the chunk
                texts.append(chunk[start:end].rstrip("\r"))
                start = end + 1
    return texts


def _resolve_undecodable_bytes(path: Path, line: Line, encoding: str) -> Line:
    """Reject undecodable bytes, except in GEO's "!" lines, which mix UTF-8 and Latin-1 as submitted."""
    text, byte_count = UNDECODABLE_BYTE.subn(lambda match: chr(ord(match[0]) & 0xFF), line.text)
    if byte_count and not text.startswith("!"):
        raise make_encoding_error(path, encoding, line.number)
    return line._replace(text=text)
