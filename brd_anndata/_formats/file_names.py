"""Portable file names for arbitrary labels."""

import re
import unicodedata
from collections.abc import Iterable

WINDOWS_DEVICE_NAME = re.compile(r"con|prn|aux|nul|(com|lpt)\d", re.IGNORECASE)
MAX_NAME_BYTES = 100


def make_file_names(labels: Iterable[str], *, reserved: Iterable[str] = ()) -> dict[str, str]:
    """Map each label to a file name, without extension, that is valid and unique on every platform."""
    used_names = {name.casefold() for name in reserved}
    names = {}
    for label in dict.fromkeys(labels):
        sanitized = re.sub(r"[^\w+-]+", "_", unicodedata.normalize("NFC", label))
        truncated = sanitized.encode()[:MAX_NAME_BYTES].decode(errors="ignore")
        stem = truncated.lstrip("_-").rstrip("_") or "unnamed"
        name, suffix = f"{stem}_" if WINDOWS_DEVICE_NAME.fullmatch(stem) else stem, 1
        while name.casefold() in used_names:
            suffix += 1
            name = f"{stem}_{suffix}"
        used_names.add(name.casefold())
        names[label] = name
    return names
