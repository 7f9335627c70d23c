"""DAVID's functional annotation chart and term clustering, on arrays and tables."""
