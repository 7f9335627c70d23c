"""R's binary serialization (version 2, native byte order), for the types of `RValue`.

The format is specified in "R Internals", section "Serialization Formats".
"""

import mmap
import struct
from pathlib import Path
from typing import BinaryIO

import numpy as np

from .values import RType, RValue

_TYPE_CODES: dict[RType, int] = {
    "logical": 10,
    "integer": 13,
    "double": 14,
    "character": 16,
    "list": 19,
    "raw": 24,
    "S4": 25,
    "NULL": 254,
}
_TYPES = {code: name for name, code in _TYPE_CODES.items()}
_DTYPES = {"logical": np.int32, "integer": np.int32, "double": np.float64, "raw": np.uint8}
_SYMBOL, _PAIRLIST, _STRING, _REFERENCE = 1, 2, 9, 255
_IS_OBJECT, _HAS_ATTRIBUTES, _HAS_TAG, _IS_LATIN1, _IS_UTF8 = 1 << 8, 1 << 9, 1 << 10, 1 << 14, 1 << 15
_R_2_3_0 = 0x020300
_HEADER = b"B\n" + struct.pack("3i", 2, _R_2_3_0, _R_2_3_0)
_INTEGER, _INTEGER_PAIR = struct.Struct("i"), struct.Struct("2i")


def read_serialized(path: Path) -> RValue:
    """Read the output of `serialize(x, connection, xdr = FALSE, version = 2)`. Numbers are memory-mapped."""
    with path.open("rb") as file:
        buffer = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    if buffer.read(len(_HEADER))[:6] != _HEADER[:6]:
        raise ValueError(f"{path} is not in version 2 of R's binary serialization format.")
    return _Reader(buffer).read_value()


class _Reader:
    def __init__(self, buffer: mmap.mmap) -> None:
        self.buffer = buffer
        self.symbols: list[str | None] = []

    def read_integer(self) -> int:
        return _INTEGER.unpack(self.buffer.read(_INTEGER.size))[0]

    def read_length(self) -> int:
        if (length := self.read_integer()) >= 0:
            return length
        return self.read_integer() << 32 | self.read_integer() & 0xFFFF_FFFF  # a long vector

    def read_string(self) -> str | None:
        flags, length = _INTEGER_PAIR.unpack(self.buffer.read(_INTEGER_PAIR.size))
        if length < 0:
            return None
        content = self.buffer.read(length)
        try:
            return content.decode("latin-1" if flags & _IS_LATIN1 else "utf-8")
        except UnicodeDecodeError:  # an unmarked string from a single-byte locale
            return content.decode("latin-1")

    def read_attributes(self) -> dict[str, RValue]:
        attributes = {}
        while self.read_integer() & 0xFF == _PAIRLIST:
            if (flags := self.read_integer()) & 0xFF == _REFERENCE:
                name = self.symbols[(flags >> 8) - 1]
            else:
                self.symbols.append(name := self.read_string())
            attributes[str(name)] = self.read_value()
        return attributes

    def read_value(self) -> RValue:
        flags = self.read_integer()
        data: object = ()
        match r_type := _TYPES.get(flags & 0xFF):
            case None:
                raise ValueError(f"R values of SEXPTYPE {flags & 0xFF} cannot be passed to Python.")
            case "list":
                data = [self.read_value() for _ in range(self.read_length())]
            case "character":
                data = np.array([self.read_string() for _ in range(self.read_length())], object)
            case "logical" | "integer" | "double" | "raw":
                length = self.read_length()
                data = np.frombuffer(self.buffer, _DTYPES[r_type], length, self.buffer.tell())
                self.buffer.seek(data.nbytes, 1)
        return RValue(r_type, data, self.read_attributes() if flags & _HAS_ATTRIBUTES else {})


def write_serialized(value: RValue, path: Path) -> None:
    """Write a file for `readRDS`. S4 objects are not supported."""
    with path.open("wb") as file:
        file.write(_HEADER)
        _write_value(value, file)


def _write_value(value: RValue, file: BinaryIO) -> None:
    flags = _HAS_ATTRIBUTES * bool(value.attributes) | _IS_OBJECT * ("class" in value.attributes)
    file.write(_INTEGER.pack(_TYPE_CODES[value.type] | flags))
    if value.type == "NULL":
        return
    file.write(_INTEGER.pack(len(value.data)))
    if value.type == "list":
        for item in value.data:
            _write_value(item, file)
    elif value.type == "character":
        file.write(b"".join(map(_pack_string, value.data)))
    else:
        numbers = np.empty(len(value.data), _DTYPES[value.type])
        value.copy_numbers(numbers)
        file.write(numbers.data)
    for name, attribute in value.attributes.items():
        file.write(_INTEGER_PAIR.pack(_PAIRLIST | _HAS_TAG, _SYMBOL) + _pack_string(name))
        _write_value(attribute, file)
    if value.attributes:
        _write_value(RValue("NULL"), file)


def _pack_string(string: str | None) -> bytes:
    if string is None:
        return _INTEGER_PAIR.pack(_STRING, -1)
    content = string.encode()
    return _INTEGER_PAIR.pack(_STRING | _IS_UTF8, len(content)) + content
