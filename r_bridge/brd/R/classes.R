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

average_log_offsets <- function(log_offsets, description) {
  if (length(dim(log_offsets)) == 2) {
    warning("The ", description, " are gene-specific. Their geometric mean in each sample is used as its ",
            "size factor.", call. = FALSE)
    log_offsets <- colMeans(as.matrix(log_offsets), na.rm = TRUE)
  }
  as.vector(exp(log_offsets - mean(log_offsets[is.finite(log_offsets)])))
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
  # DESeq2 and SingleCellExperiment share this column, and DESeq2 gives its matrix of factors precedence.
  size_factors <- if (is.numeric(obs[["sizeFactor"]])) as.vector(obs[["sizeFactor"]])
  if ("normalizationFactors" %in% names(assays)) {
    size_factors <- average_log_offsets(log(assays$normalizationFactors), "normalizationFactors")
  }
  list(assays = assays, obs = obs, var = SummarizedExperiment::rowData(x),
       obs_names = colnames(x), var_names = rownames(x), size_factors = size_factors)
}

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

# Seurat ----------------------------------------------------------------------------------------------------

unpack_parts.Seurat <- function(x, assay) {
  name <- c(intersect(assay, SeuratObject::Assays(x)), SeuratObject::DefaultAssay(x))[1]
  seurat_assay <- x[[name]]
  if (methods::is(seurat_assay, "StdAssay")) {
    version5 <- asNamespace("SeuratObject") # `::` would fail R CMD check under version 4
    # A matrix may be split into one layer for each batch.
    if (any(grepl("^(counts|data)[.]", version5$Layers(seurat_assay)))) {
      seurat_assay <- version5$JoinLayers(seurat_assay)
    }
    layers <- intersect(c("data", "counts"), version5$Layers(seurat_assay))
    assays <- sapply(layers, function(layer) version5$LayerData(seurat_assay, layer), simplify = FALSE)
  } else {
    assays <- list(data = seurat_assay@data, counts = seurat_assay@counts)
    if (identical(assays$data, assays$counts)) assays$data <- NULL # a copy until the data is normalised
  }
  assays <- Filter(function(matrix) identical(rownames(matrix), rownames(seurat_assay)), assays)
  obs <- x[[]]
  obs$ident <- obs[["ident"]] %||% SeuratObject::Idents(x)
  # An assay of version 5 may cover a subset of the cells.
  cells <- colnames(seurat_assay)
  has_all_cells <- function(matrix) all(cells %in% rownames(matrix))
  embeddings <- Filter(has_all_cells, lapply(x@reductions, SeuratObject::Embeddings))
  graphs <- Filter(has_all_cells, lapply(x@graphs, methods::as, "dgCMatrix"))
  list(
    assays = assays, main = names(assays)[1], seurat_assay = name,
    obs = obs[cells, , drop = FALSE], var = seurat_assay[[]],
    obs_names = cells, var_names = rownames(seurat_assay),
    obsm = lapply(embeddings, function(embedding) embedding[cells, , drop = FALSE]),
    obsp = lapply(graphs, function(graph) graph[cells, cells, drop = FALSE])
  )
}

get_metadata.Seurat <- function(x) as.list(x@misc)

set_results.Seurat <- function(x, metadata, columns, parts) {
  if (length(columns)) {
    rownames(columns) <- parts$var_names
    x@assays[[parts$seurat_assay]] <- SeuratObject::AddMetaData(x[[parts$seurat_assay]], columns)
  }
  x@misc <- metadata
  x
}

# DGEList, EList, and a plain list of a matrix and a table of samples ---------------------------------------

unpack_parts.list <- function(x, assay) {
  elements <- name_assays(get_metadata.list(x))
  is_annotation <- vapply(elements, is_table, NA) & !names(elements) %in% DEFAULT_ASSAYS
  assays <- Filter(is_numeric_matrix, elements[!is_annotation])
  if (length(assays) == 0) stop_unsupported(x)
  main <- assays[[c(intersect(DEFAULT_ASSAYS, names(assays)), names(assays))[1]]]
  tables <- elements[is_annotation & !names(elements) %in% "genes" & !endsWith(names(elements), "_enrichment")]
  obs <- elements[["samples"]] %||% elements[["targets"]] %||% if (length(tables) == 1) tables[[1]]
  # edgeR and limma align their tables by position.
  if (!isS4(x) && !is.null(obs)) obs <- align_samples(obs, colnames(main), ncol(main))
  assays <- Filter(function(matrix) identical(dim(matrix), dim(main)), assays)
  build_matrix_parts(assays, main, obs, if (is_table(elements[["genes"]])) elements[["genes"]])
}

unpack_parts.DGEList <- function(x, assay) {
  parts <- unpack_parts.list(x, assay)
  if (!is.null(x[["offset"]])) {
    parts$size_factors <- rep_len(average_log_offsets(x[["offset"]], "offsets"), ncol(x))
  } else if (any(x$samples$norm.factors != 1)) { # all 1 until calcNormFactors has run
    parts$size_factors <- average_log_offsets(log(x$samples$lib.size * x$samples$norm.factors))
  }
  parts
}

get_metadata.list <- function(x) lapply(unclass(x), identity)

set_results.list <- function(x, metadata, columns, parts) {
  for (name in setdiff(names(x), c(names(metadata), ""))) x[[name]] <- NULL
  for (name in setdiff(names(metadata), "")) x[[name]] <- metadata[[name]]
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
  build_matrix_parts(list(X = x), x, stored[["samples"]], stored[["genes"]])
}

get_metadata.default <- function(x) as.list(unclass(attr(x, RESULTS_ATTRIBUTE, exact = TRUE)))

set_results.default <- function(x, metadata, columns, parts) {
  metadata[c("samples", "genes")] <- list(parts$obs, set_columns(parts$var, columns))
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
       if (is.data.frame(x)) " with non-numeric columns. Make gene names its row names", ".", call. = FALSE)
}
