# The normalisation that an object contains, as `size_factors` and `gene_offsets`.

# Filtering a DGEList's genes leaves its lib.size this close to the column totals, on the log scale.
LIBRARY_SIZE_TOLERANCE <- 0.02

are_column_totals <- function(library_sizes, counts) {
  log_ratios <- log(library_sizes / colSums(as.matrix(counts), na.rm = TRUE))
  all(abs(center_finite(log_ratios)) < LIBRARY_SIZE_TOLERANCE, na.rm = TRUE)
}

center_finite <- function(values) values - mean(values[is.finite(values)])

# A non-finite value, as from a length of 0, becomes the mean of its row.
center_rows <- function(log_values) {
  log_values <- as_plain_matrix(log_values)
  log_values[!is.finite(log_values)] <- NA
  centered <- unname(log_values - rowMeans(log_values, na.rm = TRUE))
  replace(centered, is.na(centered), 0)
}

# `log_offsets` is a scalar, a value for each sample, or a matrix of genes x samples.
set_log_offsets <- function(parts, log_offsets) {
  parts$gene_offsets <- NULL
  if (length(dim(log_offsets)) == 2) {
    centered <- center_rows(log_offsets)
    log_offsets <- colMeans(centered)
    residuals <- sweep(centered, 2, log_offsets)
    if (max(abs(residuals)) > sqrt(.Machine$double.eps)) parts$gene_offsets <- exp(residuals)
  }
  parts$size_factors <- rep_len(exp(center_finite(as.vector(log_offsets))), nrow(parts$obs))
  parts
}

# tximport's average transcript lengths, unless it has already scaled the counts by them.
get_relative_lengths <- function(assays, metadata) {
  lengths <- assays[["avgTxLength"]] %||% if (identical(metadata[["countsFromAbundance"]], "no")) assays[["length"]]
  if (!is.null(lengths)) exp(center_rows(log(lengths)))
}
