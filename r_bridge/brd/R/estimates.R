# A finished fit of another package: DESeqResults, MArrayLM, or a data frame of estimates and standard errors.

ESTIMATE_COLUMNS <- list(c("log2FoldChange", "lfcSE"), c("estimate", "se"), c("estimate", "std.error"),
                         c("Estimate", "Std. Error"))

find_estimate_columns <- function(x) Find(function(pair) all(pair %in% colnames(x)), ESTIMATE_COLUMNS)

has_estimates <- function(x) {
  lapply(get_class_package(x), loadNamespace)
  inherits(x, "MArrayLM") || (is_table(x) && !is.null(find_estimate_columns(x)))
}

rank_estimates <- function(x, groupby, ..., coef = NULL, assay, layer, samples) {
  if (!is.null(c(groupby, assay, layer, samples))) {
    raise_error("x is a finished fit, so groupby, assay, layer and samples do not apply. ",
                "To select a coefficient of an MArrayLM, pass coef.")
  }
  if (!is.null(coef) && is_table(x)) raise_error("coef applies only to an MArrayLM.")
  parts <- unpack_estimate_tables(x)
  estimates <- if (is_table(x)) get_table_estimates(x) else get_limma_estimates(x, coef)
  parts$estimates <- list2DF(lapply(estimates[c("estimate", "se", "df")], function(values) {
    rep_len(as.double(values), nrow(parts$var))
  }))
  options <- utils::modifyList(list(name = gsub("/", "_", estimates$name)), list(...))
  fit_object(x, "fit_effects", options, parts)
}

unpack_estimate_tables <- function(x) {
  genes <- if (is_table(x)) x else x[["genes"]]
  var <- if (is_table(genes)) as_plain_frame(genes) else list2DF(nrow = nrow(x))
  names <- rownames(x)
  # A tibble has no row names, and keeps the genes in a column.
  if (is.data.frame(x) && !is.character(attr(x, "row.names"))) {
    names <- Find(function(column) !is.numeric(column) && !anyDuplicated(column), var)
  }
  fill_names(list(obs = list2DF(), var = var, var_names = if (!is.null(names)) as.character(names)))
}

get_table_estimates <- function(x) {
  columns <- find_estimate_columns(x)
  if (!is.numeric(x[[columns[1]]]) || !is.numeric(x[[columns[2]]])) {
    raise_error("The columns ", format_names(columns), " of x must be numeric.")
  }
  estimates <- list(estimate = x[[columns[1]]], se = x[[columns[2]]], df = x[["df"]] %||% Inf, name = "contrast")
  # DESeq2 marks the genes with a count outlier by a missing p-value.
  if ("lfcSE" %in% columns) estimates$estimate[is.na(x[["pvalue"]] %||% 0)] <- NA
  if (inherits(x, "DESeqResults")) {
    if (!identical(x@priorInfo$type %||% "none", "none")) {
      raise_error("The fold changes of x are shrunk. Pass the value of results(), without lfcShrink() or betaPrior.")
    }
    description <- S4Vectors::mcols(x)$description[colnames(x) == "log2FoldChange"]
    if (length(description)) estimates$name <- sub("^[^:]*: ", "", description)
  }
  estimates
}

get_limma_estimates <- function(x, coef) {
  if (is.null(x[["s2.post"]])) raise_error("x has no moderated variances. Run x <- eBayes(x) first.")
  coefficients <- as.matrix(x$coefficients)
  names <- colnames(coefficients) %||% paste("coefficient", seq_len(ncol(coefficients)))
  index <- match(coef %||% length(names), if (is.character(coef)) names else seq_along(names))
  if (length(index) != 1 || is.na(index)) {
    raise_error("coef must be the name or the index of one coefficient: ", format_names(names), ".")
  }
  list(estimate = coefficients[, index], se = as.matrix(x$stdev.unscaled)[, index] * sqrt(x$s2.post),
       df = if (is.matrix(x$df.total)) x$df.total[, index] else x$df.total, name = names[index])
}

get_metadata.DESeqResults <- function(x) S4Vectors::metadata(x)

set_results.DESeqResults <- function(x, metadata, columns, parts) {
  S4Vectors::metadata(x) <- metadata
  set_columns(x, columns)
}
