"""Recognize the label of a control group, so that it becomes the first category and thus the reference."""

import re

import pandas as pd

# A vehicle is a closer control than no treatment, so it takes precedence.
_CONTROL_WORDS = (
    r"vehicle|veh|dmso|pbs|saline|etoh|placebo|mock|sham",
    r"(si|sh|sg|neg)?(controls?|ctrls?|ctl|cntrl|scr|scrambled?)|non ?targeting|"
    r"(si|sh|sg)(nt|nc|ntc|gfp|luc)",
    r"(un|non ?|not ?)(treated|trt|stim(ulated)?|infected|induced|exposed)|no treatment|baseline",
    r"wt|wild ?type|parental|healthy|normal",
)
# These abbreviations have other meanings within a longer label.
_CONTROL_LABEL = re.compile(r"con|cont|ctr|nc|nt|hc|none|ref|reference|pre|before|pre ?treatment")
_NEGATION = r"(?<!\bnon )(?<!\bnot )(?<!\bno )(?<!\bpos )(?<!\bpositive )"
_CONTROL_PATTERNS = [re.compile(rf"{_NEGATION}\b({words})\b") for words in _CONTROL_WORDS]


def move_control_first(column: pd.Series) -> pd.Series:
    """Return `column` as a categorical that starts with its control, or unchanged if it has none."""
    labels = list(pd.Categorical(column).categories)
    scores = {label: _score_label(label) for label in labels if isinstance(label, str)}
    if len(set(scores.values())) < 2:
        return column
    control = max(scores, key=scores.__getitem__)
    labels.remove(control)
    return column.astype("category").cat.reorder_categories([control, *labels])


def _score_label(label: str) -> tuple[int, ...]:
    """Rank by the number of control words, as in "WT_DMSO", then by brevity, then by precedence."""
    text = " ".join(re.findall(r"[^\W\d_]+|\d+", label.casefold()))
    matches = [bool(pattern.search(text)) for pattern in _CONTROL_PATTERNS]
    matches.append(bool(_CONTROL_LABEL.fullmatch(text)))
    if not any(matches):
        return (0,)
    for pattern in (*_CONTROL_PATTERNS, _CONTROL_LABEL):
        text = pattern.sub("", text)
    return (sum(matches), -len(text.split()), *matches)
