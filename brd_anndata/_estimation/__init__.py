"""From the prepared data to each contrast's effect estimates: one estimator for each kind of data."""
