"""Match sample names that are spelled differently in the data and in a sample sheet."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import combinations
from pathlib import PureWindowsPath

FILE_NAME = re.compile(
    r".*([/\\].*|\.(bam|sam|cram|cel|raw|mzml|wiff|txt|tsv|csv|tab|sf|counts?|results|gz))", re.IGNORECASE
)
MAX_PATH_TOKENS = 60


def match_names(names: Sequence[str], keys: Sequence[str]) -> list[int | None]:
    """Return each name's index in `keys`: an exact match, or else a one-to-one inexact match."""
    index_by_key = {key: index for index, key in enumerate(keys)}
    indices = [index_by_key.get(name) for name in names]
    for find_candidates in (_match_normalized_names, _match_file_stems, _match_file_names):
        used_indices = set(indices)
        unused_keys = {key: index for key, index in index_by_key.items() if index not in used_indices}
        unmatched_names = {i: name for i, name in enumerate(names) if indices[i] is None}
        if not (unused_keys and unmatched_names):
            break
        candidates = find_candidates(unmatched_names, unused_keys)
        name_counts = Counter(index for key_indices in candidates.values() for index in key_indices)
        for i, key_indices in candidates.items():
            if len(key_indices) == 1 and name_counts[key_indices[0]] == 1:
                indices[i] = key_indices[0]
    return indices


def normalize_name(name: str) -> str:
    """Remove differences in case, and those of R's `make.names`, which converts '786-0' to 'X786.0'."""
    name = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"^x(?=\d)", "", re.sub(r"[ _/-](?!$)", ".", name))


def _match_normalized_names(names: dict[int, str], keys: dict[str, int]) -> dict[int, list[int]]:
    indices_by_key = defaultdict(list)
    for key, index in keys.items():
        indices_by_key[normalize_name(key)].append(index)
    return {i: indices_by_key[normalize_name(name)] for i, name in names.items()}


def _match_file_stems(names: dict[int, str], keys: dict[str, int]) -> dict[int, list[int]]:
    """A path's directories may contain other keys, so its stem takes precedence."""
    stems = {i: PureWindowsPath(name).stem for i, name in names.items() if FILE_NAME.fullmatch(name)}
    return _match_normalized_names(stems, keys) if stems else {}


def _match_file_names(names: dict[int, str], keys: dict[str, int]) -> dict[int, list[int]]:
    """Find the longest keys whose tokens occur in a path, as 'S1' does in 'bam/S1.sorted.bam'."""
    paths = {i: _split_tokens(name) for i, name in names.items() if FILE_NAME.fullmatch(name)}
    indices_by_tokens = defaultdict(list)
    for key, index in keys.items() if paths else ():
        indices_by_tokens[_split_tokens(key)].append(index)
    candidates = {}
    for i, tokens in paths.items():
        spans = [
            (start, stop)
            for start, stop in combinations(range(min(len(tokens), MAX_PATH_TOKENS) + 1), 2)
            if tokens[start:stop] in indices_by_tokens
        ]
        maximal_spans = [s for s in spans if not any(t != s and t[0] <= s[0] and s[1] <= t[1] for t in spans)]
        candidates[i] = list(
            {j for start, stop in maximal_spans for j in indices_by_tokens[tokens[start:stop]]}
        )
    return candidates


def _split_tokens(name: str) -> tuple[str, ...]:
    # STAR appends its file names to the sample name without a separator.
    name = re.sub(r"Aligned\.|ReadsPerGene\.", ".", unicodedata.normalize("NFKC", name))
    return tuple(re.findall(r"[^\W_]+|\+", name.casefold()))
