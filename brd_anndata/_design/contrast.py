"""The description of a contrast that is stored with its result."""

from typing import Literal, NamedTuple

type ContrastKind = Literal["groups", "slope", "linear", "joint"]


class Contrast(NamedTuple):
    name: str
    reversed_name: str  # the name of the opposite direction in a comparison of two groups, or ""
    group: str
    reference: str  # a group or "rest" if `kind` is "groups", and otherwise ""
    within: str
    n_group: int
    n_reference: int
    kind: ContrastKind = "groups"
