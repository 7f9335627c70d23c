# The exported functions. Their help pages are in man/.

brd_rank <- function(x, groupby = NULL, ..., assay = NULL, layer = NULL, samples = NULL) {
  prefer_counts <- is.null(c(assay, layer)) && identical(list(...)[["transform"]] %||% "auto", "auto")
  parts <- unpack_object(x, assay, samples, layer, prefer_counts)
  sample_columns <- get_sample_columns(parts)
  if (length(sample_columns) == 0) raise_error("x has no sample annotation. Pass a data frame as samples.")
  if (!is.null(groupby) && !(is.character(groupby) && length(groupby) == 1)) {
    raise_error("groupby must be the name of one column: ", format_names(names(sample_columns)),
                ". For a formula, use design.")
  }
  options <- list(groupby = groupby, ...)
  metadata <- get_metadata(x)
  key <- options[["key_added"]] %||% "brd"
  check_key(key, metadata)
  response <- call_python("rank", options, select_fitted_parts(parts, use_raw = is.null(c(assay, layer))))
  # A NULL entry deletes what an earlier fit stored under that name.
  for (name in names(response$entries)) metadata[[name]] <- response$entries[[name]]
  metadata[[paste0(key, "_state")]]$seurat_assay <- parts$seurat_assay
  metadata[[paste0(key, "_state")]]$labels <- sample_columns[names(metadata[[paste0(key, "_state")]]$labels)]
  set_results(x, metadata, response$columns, parts)
}

brd_table <- function(x, group = NULL, ..., key = "brd") {
  result <- load_result(x, key)
  tables <- find_precomputed(result, result$tables, group, list(...))
  if (is.null(tables)) return(call_getter("df", result, list(group = group, ..., key = key)))
  do.call(rbind, unname(tables))
}

brd_genes <- function(x, group = NULL, ..., key = "brd") {
  result <- load_result(x, key)
  lists <- find_precomputed(result, result$state$genes, group, list(...))
  if (is.null(lists)) return(call_getter("genes", result, list(group = group, ..., key = key)))
  if (length(lists) == 1) lists[[1]] else lists
}

check_key <- function(key, metadata) {
  is_result <- key == "brd" | paste0(key, "_state") %in% names(metadata)
  if (any(key %in% c(names(metadata), "genes", "samples", "sample_tables") & !is_result)) {
    raise_error("key_added = ", format_names(key), " would overwrite an element of x. Choose another.")
  }
}

select_fitted_parts <- function(parts, use_raw) {
  parts$assays <- parts$assays[intersect(c(parts$main, if (!parts$is_chosen) "counts"), names(parts$assays))]
  parts[c("obsm", "obsp", if (!use_raw) "raw")] <- NULL
  convert_matrices(fill_names(parts))
}

# Python would number unnamed genes and samples from 0.
fill_names <- function(parts) {
  parts$var_names <- parts$var_names %||% as.character(seq_len(nrow(parts$var)))
  parts$obs_names <- parts$obs_names %||% as.character(seq_len(nrow(parts$obs)))
  parts
}

load_result <- function(x, key) {
  lapply(get_class_package(x), loadNamespace)
  metadata <- get_metadata(x)
  state <- metadata[[paste0(key, "_state")]]
  if (is.null(state)) {
    raise_error("x contains no BRD result under key = ", format_names(key), ". Run x <- brd_rank(x, ...).")
  }
  parts <- fill_names(unpack_tables(x, state$seurat_assay))
  list(tables = metadata[[key]], state = state, parts = parts[intersect(c("obs", "var", "obs_names", "var_names", "sample_tables"), names(parts))])
}

# `values` are Python's results for the default options and the labels of the fit. NULL if they do not apply.
find_precomputed <- function(result, values, group, options) {
  labels <- result$state$labels
  is_unchanged <- all(vapply(names(labels), function(name) {
    identical(as.character(get_sample_columns(result$parts)[[name]]), as.character(labels[[name]]))
  }, NA))
  is_default <- length(options) == 0 && (is.null(group) || (is.atomic(group) && length(group) == 1))
  indices <- match(group %||% names(result$tables), names(values))
  if (is_unchanged && is_default && !anyNA(indices)) values[indices]
}

call_getter <- function(function_name, result, options) {
  call_python(function_name, options, result$parts, result$state$result)
}
