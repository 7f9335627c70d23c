"""CLS files: one label for each sample, in sample order."""

import re
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd

from .fields import format_fields, parse_number
from .files import make_parse_error
from .lines import Line

COUNTS_LINE = re.compile(r'[\s"]*(\d{1,12})[\s",;]+(\d{1,12})([\s",;]+1)?[\s",;]*')
NUMERIC_LINE = re.compile(r'[\s"]*#\s*numeric[\s",;]*', re.IGNORECASE)


def is_cls(lines: list[Line]) -> bool:
    has_names = len(lines) > 1 and lines[1].text.lstrip(' "').startswith("#")
    return has_names and bool(COUNTS_LINE.fullmatch(lines[0].text) or NUMERIC_LINE.fullmatch(lines[0].text))


def read_cls(path: Path, lines: list[Line]) -> pd.DataFrame:
    if NUMERIC_LINE.fullmatch(lines[0].text):
        return _parse_numeric_profiles(path, lines[1:])
    if not (counts := COUNTS_LINE.fullmatch(lines[0].text)):
        message = "a CLS file must start with the sample count and the class count, as in '48 2 1'."
        raise make_parse_error(path, message, lines[0].number)
    if len(lines) < 3 or not is_cls(lines):
        message = "expected the class names after a '#', and then the labels. The file may be truncated."
        raise make_parse_error(path, message, lines[:2][-1].number)
    sample_count, class_count = int(counts[1]), int(counts[2])
    classes = _split_tokens(lines[1].text.replace("#", "", 1), class_count)
    labels = _split_tokens("\t".join(line.text for line in lines[2:]), sample_count)
    if len(set(classes)) != class_count or len(classes) != class_count:
        message = (
            f"declares {class_count} classes, but line {lines[1].number} lists {format_fields(classes)}. "
            "List each class once."
        )
        raise make_parse_error(path, message, lines[0].number)
    if len(labels) != sample_count:
        message = (
            f"declares {sample_count} samples, but line {lines[2].number} has {len(labels)} labels. "
            "The file is truncated, or the count is incorrect."
        )
        raise make_parse_error(path, message, lines[0].number)
    class_by_label = _map_labels_to_classes(path, lines[2], list(dict.fromkeys(labels)), classes)
    return pd.DataFrame({"label": pd.Categorical([class_by_label[x] for x in labels], categories=classes)})


def _split_tokens(text: str, expected_count: int) -> list[str]:
    """Split by the first set of delimiters that yields `expected_count` tokens."""
    text = unicodedata.normalize("NFC", text).replace('"', "")
    candidates = [
        [token.strip() for token in re.split(delimiters, text) if token.strip()]
        for delimiters in (r"[\s,;]", r"\s", r"[\t,;]")
    ]
    return next((tokens for tokens in candidates if len(tokens) == expected_count), candidates[0])


def _map_labels_to_classes(path: Path, line: Line, labels: list[str], classes: list[str]) -> dict[str, str]:
    """`labels` are the distinct labels, in order of first appearance."""
    class_by_key = {name.casefold(): name for name in classes}
    matches = {
        label: label if label in classes else class_by_key[label.casefold()]
        for label in labels
        if label.casefold() in class_by_key
    }
    if len(matches) == len(labels):
        return matches
    is_numbered = all(label.isdecimal() for label in labels)
    if len(labels) != len(classes) or (matches and not is_numbered):
        message = (
            f"the labels {format_fields(label for label in labels if label not in matches)} do not match "
            f"the classes {format_fields(classes)}. Write each sample's class name."
        )
        raise make_parse_error(path, message, line.number)
    # GSEA assigns classes in order of first appearance, and other programs by number.
    if is_numbered and labels != sorted(labels, key=int):
        message = (
            f"the labels first appear in the order {', '.join(labels)}, and programs disagree on which "
            f"is then {classes[0]!r}. Write class names instead of numbers."
        )
        raise make_parse_error(path, message, line.number)
    return dict(zip(labels, classes, strict=True))


def _parse_numeric_profiles(path: Path, lines: list[Line]) -> pd.DataFrame:
    """Parse a continuous CLS file, in which each profile is a '#name' line followed by its numbers."""
    profiles: dict[str, list[float]] = {}
    numbers: list[float] = []
    for line in lines:
        if line.text.lstrip().startswith("#"):
            numbers = profiles.setdefault(line.text.strip(" \t#"), [])
            continue
        for token in line.text.split():
            if (number := parse_number(token)) is None:
                raise make_parse_error(
                    path, f"{token!r} is not a number. Write numbers like 1.5.", line.number
                )
            numbers.append(number)
    lengths = {len(numbers) for numbers in profiles.values()}
    if len(lengths) != 1 or 0 in lengths:
        raise make_parse_error(path, "expected '#name' lines, each followed by one number for every sample.")
    table = pd.DataFrame(profiles, dtype=np.float64)
    return table.set_axis(["label"], axis=1) if len(profiles) == 1 else table
