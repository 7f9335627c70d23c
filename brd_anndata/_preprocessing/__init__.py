"""From an AnnData to the matrix that is fitted: selection, data type, normalisation and pseudobulk."""
