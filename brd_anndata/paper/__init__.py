"""The paper as published: its sampler, its comparators and its simulations.

`python -m brd_anndata.paper --out DIR` rebuilds its table and figures.
"""

from .._comparators.bdp import BdpFit, bdp
from .._comparators.bodp import BodpFit, bodp
from .._comparators.gibbs import GibbsFit, gibbs
from .._comparators.two_groups import TwoGroups
from ._simulations import (
    Simulated,
    SimulatedSamples,
    simulation_1,
    simulation_2,
    simulation_3,
    simulation_4,
    simulation_5,
    simulation_6,
)

__all__ = [
    "BdpFit",
    "BodpFit",
    "GibbsFit",
    "Simulated",
    "SimulatedSamples",
    "TwoGroups",
    "bdp",
    "bodp",
    "gibbs",
    "simulation_1",
    "simulation_2",
    "simulation_3",
    "simulation_4",
    "simulation_5",
    "simulation_6",
]
