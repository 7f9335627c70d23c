# Store a result in an object, and pass it back to Python. For the key "brd", the metadata contains
#
#   brd                              a table for each contrast
#   brd_enrichment, brd_gene_sets    one table each, if they were computed
#   brd_state                        `result`: Python's serialized result; `genes`: the default lists;
#                                    `labels`: the columns that name the groups; `seurat_assay`;
#                                    `input`: which matrices were fitted (absent in version 0.2 and in exports)

fit_object <- function(x, function_name, options, parts, input = NULL) {
  key <- options[["key_added"]] %||% "brd"
  check_key(key, get_metadata(x))
  store_response(x, key, call_python(function_name, options, parts), parts, input)
}

update_result <- function(x, key, function_name, options, with_matrix) {
  result <- load_result(x, key, with_matrix)
  store_response(x, key, call_on_result(result, function_name, options), result$parts, result$state$input)
}

check_key <- function(key, metadata) {
  check_string("key_added", key)
  is_result <- key == "brd" || paste0(key, "_state") %in% names(metadata)
  if (key %in% c(names(metadata), "genes", "samples", "sample_tables") && !is_result) {
    raise_error("key_added = ", format_names(key), " would overwrite an element of x. Choose another.")
  }
}

store_response <- function(x, key, response, parts, input) {
  metadata <- get_metadata(x)
  # A NULL entry deletes what an earlier fit stored under that name.
  for (name in names(response$entries)) metadata[[name]] <- response$entries[[name]]
  state <- metadata[[paste0(key, "_state")]]
  state$labels <- get_sample_columns(parts)[names(state$labels)]
  state$seurat_assay <- parts$seurat_assay
  state$input <- input
  metadata[[paste0(key, "_state")]] <- state
  set_results(x, metadata, response$columns, parts)
}

select_fitted_parts <- function(parts, input) {
  parts[c("obsm", "obsp")] <- NULL
  if (!is.null(input)) {
    parts$assays <- parts$assays[names(parts$assays) %in% input$assays]
    parts$is_chosen <- !input$prefer_counts
    if (!input$use_raw) parts$raw <- NULL
  }
  convert_matrices(fill_names(parts))
}

# Python would number unnamed genes and samples from 0.
fill_names <- function(parts) {
  parts$has_obs_names <- !is.null(parts$obs_names)
  parts$var_names <- parts$var_names %||% as.character(seq_len(nrow(parts$var)))
  parts$obs_names <- parts$obs_names %||% as.character(seq_len(nrow(parts$obs)))
  parts
}

load_result <- function(x, key, with_matrix = FALSE) {
  check_string("key", key)
  lapply(get_class_package(x), loadNamespace)
  metadata <- get_metadata(x)
  state <- metadata[[paste0(key, "_state")]]
  if (is.null(state)) {
    raise_error("x contains no BRD result under key = ", format_names(key), ". Run x <- brd_rank(x, ...).")
  }
  input <- state$input
  if (has_estimates(x)) {
    parts <- unpack_estimate_tables(x)
  } else if (with_matrix) {
    parts <- unpack_object(x, state$seurat_assay, input$samples, input$assays[1], prefer_counts = FALSE)
    parts <- select_fitted_parts(parts, input)
  } else {
    parts <- fill_names(unpack_tables(x, state$seurat_assay))
    parts <- parts[intersect(names(parts), TABLE_PARTS)]
    # The table may no longer match a subset of x, which the getters accept.
    if (identical(nrow(input$samples), nrow(parts$obs))) parts <- add_sample_table(parts, input$samples)
  }
  get_tables <- function(suffix) {
    table <- metadata[[paste0(key, "_", suffix)]]
    if (!is.null(table)) split(table, factor(table$group, unique(table$group)))
  }
  list(key = key, tables = metadata[[key]], get_tables = get_tables, state = state, parts = parts)
}

# `values` are Python's results for the default options and the labels of the fit. NULL if they do not apply.
find_precomputed <- function(result, values, group, options) {
  labels <- result$state$labels
  columns <- get_sample_columns(result$parts)
  is_unchanged <- all(vapply(names(labels), function(name) {
    identical(as.character(columns[[name]]), as.character(labels[[name]]))
  }, NA))
  is_default <- length(options) == 0 && (is.null(group) || (is.atomic(group) && length(group) == 1))
  indices <- match(group %||% names(result$tables), names(values))
  if (is_unchanged && is_default && !anyNA(indices)) values[indices]
}

call_on_result <- function(result, function_name, options) {
  call_python(function_name, c(options, key = result$key), result$parts, result$state$result)
}
