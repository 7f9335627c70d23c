"""Look up the contrasts and the enrichment of a stored result."""

from functools import cached_property
from typing import Any

import pandas as pd

from .._validation import Parameter, ParameterError, ensure_list, find_label_index, format_names
from .contrast import StoredContrast
from .data import ResultData
from .enrichment import read_enrichment


class StoredResult(ResultData):
    @cached_property
    def _orientations(self) -> dict[str, tuple[int, int]]:
        """The index and the sign for each name. Fitted contrasts come first, and take precedence."""
        orientations = {name: (index, 1) for index, name in enumerate(self.names)}
        for index, name in enumerate(self.contrasts["mirror"].tolist()):
            if name:
                orientations.setdefault(name, (index, -1))
        return orientations

    def find_contrast(self, group: object = None) -> StoredContrast:
        """The contrast named `group`, or the only one."""
        if group is None and len(self.names) > 1:
            raise ParameterError(
                t"There are {len(self.names)} contrasts. Pass one as {Parameter('group')}: "
                t"{format_names(self.names)}."
            )
        name = self.names[0] if group is None else str(group)
        if name not in self._orientations:
            names = list(self._orientations)
            name = names[find_label_index(group, names, "this result")]
        return StoredContrast(self, name, *self._orientations[name])

    def select_contrasts(self, groups: object = None, parameter_name: str = "group") -> list[StoredContrast]:
        """The contrasts for a name or a list of names; all for None."""
        if not (names := self.names if groups is None else ensure_list(groups)):
            raise ParameterError(t"{Parameter(parameter_name)} is empty. Specify at least one contrast.")
        return [self.find_contrast(name) for name in names]

    @property
    def enriched_names(self) -> list[str]:
        """The contrasts that `brd_enrich` analysed."""
        return self.entry["enrichment"]["lists"]["group"].tolist() if "enrichment" in self.entry else []

    @property
    def enrichment_params(self) -> dict[str, Any]:
        return self.entry.get("enrichment", {}).get("params", {})

    @property
    def has_term_clusters(self) -> bool:
        return "clusters" in self.entry.get("enrichment", ())

    def read_enrichment(self, group: object = None, *, clusters: bool = False) -> pd.DataFrame:
        name = None if group is None else self.find_contrast(group).name
        return read_enrichment(self.entry, self.key, name, clusters=clusters)
