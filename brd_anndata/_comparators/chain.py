"""The length of a compiled MCMC chain, and its interruption by Ctrl-C."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from .._validation import Seed, check_integer

MAX_ITER = 10_000_000


def check_chain_length(n_iter: int, burn_in: int) -> None:
    check_integer("n_iter", n_iter, 1, MAX_ITER)
    check_integer("burn_in", burn_in, 0, n_iter - 1)


def make_chain_options(n_iter: int) -> dict[str, int]:
    """As in the paper, the first quarter of a chain is burn-in."""
    check_chain_length(n_iter, 0)
    return {"n_iter": n_iter, "burn_in": n_iter // 4}


def run_interruptibly[Result](run_chain: Callable[..., Result], rng: Seed, *arguments: object) -> Result:
    """Compiled code handles no signals, so it runs on another thread and polls a flag before each sweep."""
    stop_flag = np.zeros(1, bool)
    with ThreadPoolExecutor(1) as executor:
        try:
            return executor.submit(run_chain, stop_flag, np.random.default_rng(rng), *arguments).result()
        finally:
            stop_flag[0] = True
