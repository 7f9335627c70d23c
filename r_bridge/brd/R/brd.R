# The exported functions. Their help pages are in man/.

PLOTS_OF_VALUES <- c("expression", "samples")

brd_rank <- function(x, groupby = NULL, ..., assay = NULL, layer = NULL, samples = NULL) {
  if (has_estimates(x)) return(rank_estimates(x, groupby, ..., assay = assay, layer = layer, samples = samples))
  options <- list(groupby = groupby, ...)
  prefer_counts <- is.null(c(assay, layer)) && identical(options[["transform"]] %||% "auto", "auto")
  parts <- unpack_object(x, assay, samples, layer, prefer_counts)
  columns <- get_sample_columns(parts)
  if (length(columns) == 0) raise_error("x has no sample annotation. Pass a data frame as samples.")
  if (!is.null(groupby) && !(is.character(groupby) && length(groupby) == 1)) {
    raise_error("groupby must be the name of one column: ", format_names(names(columns)),
                ". For a formula, use design.")
  }
  input <- list(assays = unique(c(parts$main, if (prefer_counts) "counts")), use_raw = is.null(c(assay, layer)),
                prefer_counts = prefer_counts, samples = samples)
  fit_object(x, "tl.rank", translate_contrasts(options, parts), select_fitted_parts(parts, input), input)
}

brd_enrich <- function(x, gene_sets, ..., key = "brd") {
  update_result(x, key, "tl.enrich", list(gene_sets = gene_sets, ...), with_matrix = FALSE)
}

brd_gene_sets <- function(x, gene_sets, ..., key = "brd") {
  update_result(x, key, "tl.gene_sets", list(gene_sets = gene_sets, ...), with_matrix = TRUE)
}

brd_table <- function(x, group = NULL, ..., what = "genes", key = "brd") {
  check_choice("what", what, c("genes", "enrichment", "gene_sets", "diagnostics", "samples"))
  result <- load_result(x, key)
  tables <- if (what == "genes") result$tables else result$get_tables(what)
  tables <- find_precomputed(result, tables, group, list(...))
  if (!is.null(tables)) return(`rownames<-`(do.call(rbind, unname(tables)), NULL))
  options <- c(if (!is.null(group)) list(group = group), list(...))
  call_on_result(result, paste0("get.", if (what == "genes") "df" else what), options)
}

brd_genes <- function(x, group = NULL, ..., key = "brd") {
  result <- load_result(x, key)
  lists <- find_precomputed(result, result$state$genes, group, list(...))
  if (is.null(lists)) return(call_on_result(result, "get.genes", list(group = group, ...)))
  if (length(lists) == 1) lists[[1]] else lists
}

brd_sharing <- function(x, groups = NULL, ..., key = "brd") {
  call_on_result(load_result(x, key), "get.sharing", list(groups = groups, ...))
}

brd_plot <- function(x, kind = "volcano", group = NULL, ..., file = NULL, key = "brd") {
  check_string("kind", kind)
  if (!is.null(file)) check_string("file", file)
  options <- c(if (!is.null(group)) list(group = group), list(..., file = if (!is.null(file)) path.expand(file)))
  if (kind == "scatter") {
    if (length(group) != 2) raise_error('kind = "scatter" compares two contrasts. Pass their names as group.')
    options <- c(list(x = group[[1]], y = group[[2]]), options[-1])
  }
  pixels <- call_on_result(load_result(x, key, kind %in% PLOTS_OF_VALUES), paste0("pl.", kind), options)
  if (is.null(file)) {
    grid::grid.newpage()
    grid::grid.raster(structure(pixels, dim = rev(dim(pixels)), class = "nativeRaster"))
  }
  invisible(file)
}

brd_report <- function(x, directory, ..., key = "brd") {
  check_string("directory", directory)
  options <- list(output_directory = path.expand(directory), ...)
  invisible(call_on_result(load_result(x, key, with_matrix = TRUE), "io.write_report", options))
}

check_string <- function(name, value) {
  if (!is.character(value) || length(value) != 1 || is.na(value) || !nzchar(value)) {
    raise_error(name, " must be one non-empty string.")
  }
}

check_choice <- function(name, value, choices) {
  check_string(name, value)
  if (!value %in% choices) {
    raise_error(name, " = ", format_names(value), " is unknown. Choose from ", format_names(choices), ".")
  }
}
