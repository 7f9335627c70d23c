"""Where a result came from. result.h5ad stores this for the reports that are written from it later."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from anndata import AnnData

_UNS_KEY = "brd_origin"


@dataclass(frozen=True)
class Provenance:
    """`warnings` maps each warning of reading and fitting from its Python text to its command-line text."""

    source: str
    warnings: Mapping[str, str] = field(default_factory=dict)
    gene_symbols: str | None = None  # the column of `var` that named the genes

    @classmethod
    def read(cls, adata: AnnData, default_source: str) -> Self:
        entry = adata.uns.get(_UNS_KEY, {"source": default_source, "notes": []})
        notes = list(map(str, entry["notes"]))
        warnings = dict(zip(map(str, entry.get("messages", notes)), notes, strict=True))
        return cls(entry["source"], warnings, entry.get("gene_symbols"))

    def to_uns(self) -> dict[str, Any]:
        entry = {
            "source": self.source,
            "messages": list(self.warnings),
            "notes": list(self.warnings.values()),
            "gene_symbols": self.gene_symbols,
        }
        return {_UNS_KEY: entry}
