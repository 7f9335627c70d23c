# Each supported class has three methods:
#
#   unpack_parts(x, assay)      the parts that unpack.R describes
#   get_metadata(x)             the named list in which the class stores results
#   set_results(x, metadata, columns, parts)    x with that list replaced, and `columns` set in its gene table

unpack_parts <- function(x, assay) UseMethod("unpack_parts")

get_metadata <- function(x) UseMethod("get_metadata")

set_results <- function(x, metadata, columns, parts) UseMethod("set_results")

set_columns <- function(frame, columns) {
  for (name in names(columns)) frame[[name]] <- columns[[name]]
  frame
}

name_assays <- function(assays) {
  labels <- names(assays) %||% character(length(assays))
  labels[!nzchar(labels)] <- sprintf("assay%d", which(!nzchar(labels)))
  stats::setNames(assays, make.unique(labels))
}

build_matrix_parts <- function(assays, main, obs, var) {
  list(assays = assays, obs = obs %||% list2DF(nrow = ncol(main)), var = var %||% list2DF(nrow = nrow(main)),
       obs_names = colnames(main), var_names = rownames(main))
}

# ExpressionSet ---------------------------------------------------------------------------------------------

unpack_parts.eSet <- function(x, assay) {
  assays <- as.list(Biobase::assayData(x))
  list(assays = assays[order(names(assays))], obs = Biobase::pData(x), var = Biobase::fData(x),
       obs_names = colnames(x), var_names = rownames(x), annotation = x@annotation)
}

get_metadata.eSet <- function(x) Biobase::notes(x)

set_results.eSet <- function(x, metadata, columns, parts) {
  Biobase::fData(x) <- set_columns(Biobase::fData(x), columns)
  Biobase::notes(x) <- metadata
  x
}

# SummarizedExperiment and its subclasses -------------------------------------------------------------------

unpack_parts.SummarizedExperiment <- function(x, assay) {
  assays <- name_assays(as.list(SummarizedExperiment::assays(x, withDimnames = FALSE)))
  obs <- SummarizedExperiment::colData(x)
  parts <- list(assays = assays, obs = obs, var = SummarizedExperiment::rowData(x),
                obs_names = colnames(x), var_names = rownames(x))
  # DESeq2 and SingleCellExperiment share this column, and DESeq2 gives its matrix of factors precedence.
  if (is.numeric(obs[["sizeFactor"]])) parts$size_factors <- as.vector(obs[["sizeFactor"]])
  parts$gene_offsets <- get_relative_lengths(assays, S4Vectors::metadata(x))
  if ("normalizationFactors" %in% names(assays)) parts <- set_log_offsets(parts, log(assays$normalizationFactors))
  parts
}

unpack_parts.DESeqDataSet <- function(x, assay) add_design(unpack_parts.SummarizedExperiment(x, assay), x@design)

unpack_parts.SingleCellExperiment <- function(x, assay) {
  parts <- unpack_parts.SummarizedExperiment(x, assay)
  # Each accessor validates the whole object first, which is slower than copying a large matrix.
  internal <- SingleCellExperiment::int_colData(x)
  is_empty <- function(name) identical(ncol(internal[[name]]), 0L)
  if (!is_empty("reducedDims")) parts$obsm <- as.list(SingleCellExperiment::reducedDims(x))
  if (!is_empty("colPairs")) parts$obsp <- as.list(SingleCellExperiment::colPairs(x))
  if (!is_empty("altExps") && "raw" %in% SingleCellExperiment::altExpNames(x)) {
    parts$raw <- SingleCellExperiment::altExp(x, "raw")
  }
  parts
}

get_metadata.SummarizedExperiment <- function(x) S4Vectors::metadata(x)

set_results.SummarizedExperiment <- function(x, metadata, columns, parts) {
  SummarizedExperiment::rowData(x) <- set_columns(SummarizedExperiment::rowData(x), columns)
  S4Vectors::metadata(x) <- metadata
  x
}

# DGEList, EList, and a plain list of a matrix and a table of samples ---------------------------------------

unpack_parts.list <- function(x, assay) {
  elements <- name_assays(get_metadata.list(x))
  is_annotation <- vapply(elements, is_table, NA) & !names(elements) %in% DEFAULT_ASSAYS
  assays <- Filter(is_numeric_matrix, elements[!is_annotation])
  if (length(assays) == 0) stop_unsupported(x)
  main <- assays[[c(intersect(DEFAULT_ASSAYS, names(assays)), names(assays))[1]]]
  tables <- elements[is_annotation & !grepl("^genes$|_enrichment$|_gene_sets$", names(elements))]
  obs <- elements[["samples"]] %||% elements[["targets"]] %||% if (length(tables) == 1) tables[[1]]
  assays <- Filter(function(matrix) identical(dim(matrix), dim(main)), assays)
  genes <- if (is_table(elements[["genes"]])) elements[["genes"]]
  # edgeR and limma align their tables by position.
  parts <- build_matrix_parts(assays, main, if (isS4(x)) obs, genes)
  if (!isS4(x) && !is.null(obs)) parts <- add_sample_table(parts, obs)
  parts$gene_offsets <- get_relative_lengths(assays, elements)
  parts
}

unpack_parts.DGEList <- function(x, assay) {
  parts <- unpack_parts.list(x, assay)
  if (!is.null(x[["offset"]])) return(set_log_offsets(parts, x[["offset"]]))
  library_sizes <- x$samples$lib.size * x$samples$norm.factors
  if (any(x$samples$norm.factors != 1) || !are_column_totals(library_sizes, x$counts)) {
    parts <- set_log_offsets(parts, log(library_sizes))
  }
  parts
}

unpack_parts.EList <- function(x, assay) {
  parts <- unpack_parts.list(x, assay)
  if (!is.null(x[["weights"]])) {
    parts$warnings <- paste("The weights of the EList are not used. Pass the DGEList to fit the counts, or the",
                            "result of eBayes() to rank limma's weighted estimates.")
  }
  parts
}

get_metadata.list <- function(x) lapply(unclass(x), identity)

set_results.list <- function(x, metadata, columns, parts) {
  for (name in setdiff(names(x), c(names(metadata), ""))) x[[name]] <- NULL
  for (name in setdiff(names(metadata), "")) x[[name]] <- metadata[[name]]
  if (length(columns) == 0) return(x)
  row_names <- if (!anyDuplicated(parts$var_names)) parts$var_names
  genes <- x[["genes"]] %||% data.frame(columns, row.names = row_names, check.names = FALSE)
  if (is_table(genes)) x[["genes"]] <- set_columns(genes, columns)
  x
}

# A dense or sparse matrix, or a numeric data frame ---------------------------------------------------------

RESULTS_ATTRIBUTE <- "brd"

unpack_parts.default <- function(x, assay) {
  if (!is_numeric_matrix(x)) stop_unsupported(x)
  stored <- get_metadata(x)
  # Version 0.2 stored `samples`, in the order of the columns.
  parts <- build_matrix_parts(list(X = x), x, stored[["samples"]], stored[["genes"]])
  parts$sample_tables <- stored[["sample_tables"]]
  parts
}

get_metadata.default <- function(x) as.list(unclass(attr(x, RESULTS_ATTRIBUTE, exact = TRUE)))

set_results.default <- function(x, metadata, columns, parts) {
  if (has_estimates(x)) {
    x <- set_columns(x, columns)
  } else {
    metadata[c("sample_tables", "genes")] <- list(parts$sample_tables, set_columns(parts$var, columns))
  }
  attr(x, RESULTS_ATTRIBUTE) <- structure(metadata, class = "brd_results")
  x
}

print.brd_results <- function(x, ...) {
  cat("<BRD results: see brd_table() and brd_genes()>\n")
  invisible(x)
}

stop_unsupported <- function(x) {
  stop("Expected an ExpressionSet, SummarizedExperiment, DGEList, EList, Seurat object or numeric matrix, ",
       "but got a ", class(x)[1],
       if (is.data.frame(x)) paste(" with non-numeric columns. Make gene names its row names, or for a",
                                   "finished fit, name two columns estimate and se"), ".", call. = FALSE)
}
