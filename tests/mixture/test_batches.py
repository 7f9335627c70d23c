"""A contrast's result does not depend on its batch or on the thread count."""

import pandas as pd
import scanpy as sc
from simulated import simulate_microarray

from brd_anndata._pipeline import rank


def test_batches_and_threads_change_nothing(monkeypatch):
    adata = simulate_microarray((4,) * 7, n_genes=400)
    results = []
    for min_batch_count, n_jobs in [(8, 1), (1, 1), (1, 2)]:  # batches of 1, 7 and 3 contrasts
        monkeypatch.setattr(rank, "_MIN_BATCHES_PER_THREAD", min_batch_count)
        sc.tl.brd_rank(adata, "label", n_draws=100, n_jobs=n_jobs)
        results.append(sc.get.brd_df(adata))
    for result in results[1:]:
        pd.testing.assert_frame_equal(result, results[0], check_exact=True)
