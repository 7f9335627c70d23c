# The "parts" of an object are a plain list, from which Python builds an AnnData. Python's from_r sources
# this directory, so each class is unpacked by the same code in R and in Python.
#
#   assays                matrices of genes x samples, or a function that returns them if that is slow
#   main, is_chosen       the name of the one that becomes X, and whether the user selected it
#   obs, var              data frames; obs_names and var_names may be NULL
#   sample_tables         further columns of obs, which Python matches to the samples by name
#   size_factors          one for each sample, or NULL
#   gene_offsets          relative factors, genes x samples, or NULL
#   design                see design.R
#   warnings              for the user, if the object is fitted or imported
#   obsm, obsp, raw, annotation, seurat_assay, default_assays    where the class has them

DEFAULT_ASSAYS <- c("X", "exprs", "logcounts", "counts", "E")
TABLE_PARTS <- c("obs", "var", "obs_names", "var_names", "has_obs_names", "sample_tables", "seurat_assay")

`%||%` <- function(value, default) if (is.null(value)) default else value

format_names <- function(names) {
  if (length(names) == 0) return("none")
  toString(c(encodeString(utils::head(names, 20), quote = '"'), if (length(names) > 20) "..."))
}

# R cannot inspect an S4 object without the package that defines its class.
get_class_package <- function(x) setdiff(as.character(attr(class(x), "package")), ".GlobalEnv")

unpack_tables <- function(x, assay) {
  lapply(get_class_package(x), loadNamespace)
  parts <- unpack_parts(x, assay)
  parts[c("obs", "var")] <- lapply(parts[c("obs", "var")], as_plain_frame)
  parts[c("obs_names", "var_names")] <- lapply(parts[c("obs_names", "var_names")], as.vector)
  parts
}

# Leaves the matrices unconverted, so that a caller can drop those that it does not need.
unpack_object <- function(x, assay = NULL, samples = NULL, layer = NULL, prefer_counts = is.null(c(assay, layer))) {
  count_assay <- if (prefer_counts) find_uncorrected_assay(x)
  parts <- unpack_tables(x, count_assay %||% assay)
  if (!is.null(count_assay)) parts$warnings <- describe_assay_replacement(x, count_assay)
  if (is.function(parts$assays)) parts$assays <- parts$assays()
  is_numeric <- vapply(parts$assays, is_numeric_matrix, NA)
  available <- names(parts$assays)[is_numeric]
  requested <- setdiff(c(layer, assay), parts$seurat_assay)
  parts$main <- c(requested, intersect(parts$default_assays %||% DEFAULT_ASSAYS, available), available)[1]
  parts$is_chosen <- !prefer_counts
  if (!isTRUE(parts$main %in% available)) {
    stop("The object has no assay ", if (length(requested)) paste0(format_names(parts$main), " "),
         "that is a numeric matrix. Numeric assays: ", format_names(available), ".", call. = FALSE)
  }
  if (!is.null(samples)) parts <- add_sample_table(parts, samples)
  # Other assays beside the counts, such as TPM, are normalised already.
  is_normalised <- "counts" %in% available && !parts$main %in% c("counts", "logcounts", "X")
  if (is_normalised) parts[c("size_factors", "gene_offsets")] <- NULL
  if (all(is.na(parts$size_factors))) parts$size_factors <- NULL
  parts
}

convert_matrices <- function(parts) {
  is_numeric <- vapply(parts$assays, is_numeric_matrix, NA)
  if (!all(is_numeric)) {
    warning("Omitted assays that are not numeric matrices: ", format_names(names(which(!is_numeric))), ".",
            call. = FALSE)
  }
  parts$assays <- lapply(parts$assays[is_numeric], as_plain_matrix)
  parts$obsm <- lapply(parts$obsm, as_plain_embedding)
  parts$obsp <- lapply(parts$obsp, as_plain_matrix)
  if (!is.null(parts$raw)) parts$raw <- convert_matrices(unpack_object(parts$raw))
  parts
}

unpack_all <- function(x, assay, samples) convert_matrices(unpack_object(x, assay, samples))

add_sample_table <- function(parts, samples) {
  if (!is_table(samples)) {
    stop("samples must be a data frame, but has class ", format_names(class(samples)[1]), ".", call. = FALSE)
  }
  samples <- as.data.frame(samples, optional = TRUE)
  row_names <- attr(samples, "row.names")
  entry <- list(table = as_plain_frame(samples), row_names = if (is.character(row_names)) row_names)
  parts$sample_tables <- unique(c(parts$sample_tables, list(entry)), fromLast = TRUE)
  parts
}

# A named list, whose columns need not be in the order of the matrix.
get_sample_columns <- function(parts) {
  Reduce(set_columns, lapply(parts$sample_tables, `[[`, "table"), as.list(parts$obs))
}

read_rds_file <- function(path) {
  tryCatch(readRDS(path), error = function(condition) {
    stop(path, " is not a readable RDS file (", conditionMessage(condition),
         "). In R, write one with saveRDS(), not save().")
  })
}
