"""The arguments of one fit."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._design.estimability import FactorCount
from .._design.groups import REST
from .._design.hypotheses import name_contrasts
from .._design.spec import DesignSpec
from .._mixture import MixtureOptions
from .._preprocessing.data_type import Transform
from .._validation import Seed, check_choice, check_integer, ensure_list

_VERSION = version("brd-anndata")


@dataclass(frozen=True)
class RankParams:
    design: DesignSpec
    n_factors: FactorCount = 0
    layer: str | None = None
    use_raw: bool | None = None
    mask_var: str | ArrayLike | None = None
    transform: Transform = "auto"
    mixture: MixtureOptions = field(default_factory=MixtureOptions)
    rng: Seed = 0
    size_factors: str | None = None

    def __post_init__(self) -> None:
        check_choice("transform", self.transform, Transform)
        check_integer("n_factors", self.n_factors, 0, allowed_values=["auto"])

    def serialize(self) -> dict[str, Any]:
        """The arguments as values that h5ad and zarr can store."""
        design, mixture, seed = self.design, self.mixture, self.rng
        references, within = list(map(str, design.references)) or [REST], list(design.within)
        # Names of contrasts may contain "/", which a key in these files may not.
        contrasts = None if design.contrasts is None else name_contrasts(design.contrasts)
        # Files store integers of 64 bits, and NumPy suggests seeds of 128.
        stored_seed = (
            (int(seed) if seed < 2**63 else str(seed)) if isinstance(seed, int | np.integer) else None
        )
        return {
            **{name: getattr(design, name) for name in ("groupby", "sample_key", "continuous", "design")},
            "groups": "all" if design.groups is None else list(map(str, design.groups)),
            "reference": references[0] if len(references) == 1 else references,
            "covariates": list(design.covariates),
            "within": within if len(within) > 1 else next(iter(within), None),
            "contrasts": contrasts
            and json.dumps(contrasts, default=lambda values: np.asarray(values).tolist()),
            "method": "brd",
            "version": _VERSION,
            "n_factors": self.n_factors,
            "size_factors": self.size_factors,
            "requested_transform": self.transform,
            **mixture.serialize(),
            "rng": stored_seed,
        }

    @classmethod
    def deserialize(cls, stored: Mapping[str, Any]) -> Self:
        """The stored arguments that define the fitted rows, scale and contrasts."""
        spec = DesignSpec(
            stored.get("groupby"),
            groups=None if stored["groups"] == "all" else stored["groups"],
            reference=stored["reference"],
            covariates=ensure_list(stored.get("covariates")),
            sample_key=stored.get("sample_key"),
            within=ensure_list(stored.get("within")),
            continuous=bool(stored.get("continuous")),
            design=stored.get("design"),
            contrasts=json.loads(stored.get("contrasts") or "null"),
        )
        transform = stored.get("requested_transform") or stored["transform"]
        return cls(
            spec,
            layer=stored.get("layer"),
            use_raw=bool(stored["use_raw"]),
            transform=transform,
            size_factors=stored.get("size_factors"),
        )
