"""The options of a fit, and the presets."""

import math
from dataclasses import asdict, dataclass
from numbers import Real
from typing import Any, Literal, NamedTuple

from .._validation import Parameter, ParameterError, check_choice, check_integer
from .mcmc.chains import N_CHAINS
from .prior import Prior, ResolvedPrior

type Model = Literal["full", "z"]
type PresetName = Literal["default", "paper"]
type Inference = Literal["auto", "mcmc", "map"]
type RelevanceRule = Literal["effect", "rank_mode", "rank_mean"]  # the column that orders the genes

MIN_DRAWS, MAX_FIXED_DRAWS = 4 * N_CHAINS, 10_000_000


class Preset(NamedTuple):
    """The modelling choices in which the default departs from the paper."""

    log_variance: tuple[float, float]
    log_concentration: tuple[float, float]
    scale_g0: bool  # τ² is measured in units of the typical residual variance
    moderate_variance: bool
    anchor_rank_one: bool  # rank 1 extends up to the cluster of a null gene
    standardize_effects: bool  # effects come from a second fit, to estimate / se


_PRESETS: dict[PresetName, Preset] = {
    "default": Preset(
        (-3.0, 4.0),
        (math.log(0.01), 0.0),
        scale_g0=True,
        moderate_variance=True,
        anchor_rank_one=True,
        standardize_effects=True,
    ),
    "paper": Preset(
        (-3.0, 4.0),
        (-3.0, 2.0),
        scale_g0=False,
        moderate_variance=False,
        anchor_rank_one=False,
        standardize_effects=False,
    ),
}


@dataclass(frozen=True)
class MixtureOptions:
    preset: PresetName = "default"
    prior: Prior | None = None
    inference: Inference = "auto"
    n_draws: int | None = None
    model: Model = "full"
    min_effect: float | None = None

    def __post_init__(self) -> None:
        check_choice("model", self.model, Model)
        check_choice("preset", self.preset, PresetName)
        check_choice("inference", self.inference, Inference)
        if not isinstance(self.prior, Prior | None):
            raise TypeError(f"prior={self.prior!r} must be a brd.Prior, or None for the preset's.")
        if self.inference == "map" and self.n_draws is not None:
            raise ParameterError(
                t"{Parameter('inference', 'map')} does not sample. "
                t"Omit {Parameter('n_draws')}, or pass {Parameter('inference', 'mcmc')}."
            )
        check_integer("n_draws", self.n_draws, MIN_DRAWS, MAX_FIXED_DRAWS, allowed_values=[None])
        if (min_effect := self.min_effect) is not None:
            parameter = Parameter("min_effect", min_effect)
            if (
                isinstance(min_effect, bool)
                or not isinstance(min_effect, Real)
                or not 0 <= min_effect < math.inf
            ):
                raise ParameterError(
                    t"{parameter} must be a finite number >= 0, in the unit of the estimates."
                )
            if self.model == "z":
                raise ParameterError(
                    t"{parameter} does not apply to {Parameter('model', 'z')}, which has no effects. "
                    t"Omit one of them."
                )
            object.__setattr__(self, "min_effect", float(min_effect))

    @property
    def resolved_inference(self) -> Inference:
        """`n_draws` and the paper's preset turn "auto" into "mcmc"."""
        is_sampling_implied = self.n_draws is not None or self.preset == "paper"
        return "mcmc" if self.inference == "auto" and is_sampling_implied else self.inference

    @property
    def relevance_rule(self) -> RelevanceRule:
        if self.preset == "paper" and self.min_effect is None:
            return "rank_mean"
        return "rank_mode" if self.model == "z" else "effect"

    @property
    def settings(self) -> Preset:
        return _PRESETS[self.preset]

    @property
    def moderate_variance(self) -> bool:
        return self.settings.moderate_variance

    def serialize(self) -> dict[str, Any]:
        """The options as values that h5ad and zarr can store."""
        names = "model", "preset", "inference", "n_draws", "min_effect", "relevance_rule"
        options = {name: getattr(self, name) for name in names}
        return options | {name: pair and list(pair) for name, pair in asdict(self.prior or Prior()).items()}

    def resolve_prior(self, unit_variance: float) -> ResolvedPrior:
        overrides, preset = self.prior or Prior(), self.settings
        mean, sd = preset.log_variance
        offset = math.log(unit_variance) if preset.scale_g0 else 0.0
        return ResolvedPrior(
            *(overrides.log_variance or (mean + offset, sd)),
            *(overrides.log_concentration or preset.log_concentration),
        )
