# The methods of classes.R for Seurat objects, versions 4 and 5.

unpack_parts.Seurat <- function(x, assay) {
  name <- c(intersect(assay, SeuratObject::Assays(x)), SeuratObject::DefaultAssay(x))[1]
  seurat_assay <- x[[name]]
  obs <- x[[]]
  obs$ident <- obs[["ident"]] %||% SeuratObject::Idents(x)
  # An assay of version 5 may cover a subset of the cells.
  cells <- colnames(seurat_assay)
  has_all_cells <- function(matrix) all(cells %in% rownames(matrix))
  embeddings <- Filter(has_all_cells, lapply(x@reductions, SeuratObject::Embeddings))
  graphs <- Filter(has_all_cells, lapply(x@graphs, methods::as, "dgCMatrix"))
  list(
    assays = function() load_layers(seurat_assay), default_assays = c("data", "counts"), seurat_assay = name,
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

# `::` would fail R CMD check under version 4.
call_version5 <- function(name, ...) getExportedValue("SeuratObject", name)(...)

# Version 5 may split a matrix into one layer for each batch, named as in "counts.batch1".
find_layers <- function(assay, prefix) {
  if (!methods::is(assay, "StdAssay")) return(prefix[length(methods::slot(assay, prefix)) > 0])
  names <- call_version5("Layers", assay)
  if (prefix %in% names) prefix else names[startsWith(names, paste0(prefix, "."))]
}

load_layers <- function(assay) {
  matrices <- sapply(c("data", "counts"), simplify = FALSE, function(prefix) {
    layers <- lapply(find_layers(assay, prefix), function(name) {
      if (methods::is(assay, "StdAssay")) call_version5("LayerData", assay, name) else methods::slot(assay, name)
    })
    if (length(layers)) join_layers(layers, rownames(assay), colnames(assay))
  })
  if (identical(matrices$data, matrices$counts)) matrices$data <- NULL # a copy until the data is normalised
  Filter(Negate(is.null), matrices)
}

# A gene that a layer lacks is NA in its cells, where Seurat's JoinLayers would set it to 0. NULL if the layers
# do not cover the cells.
join_layers <- function(layers, genes, cells) {
  if (length(layers) == 1) return(if (identical(unname(dimnames(layers[[1]])), list(genes, cells))) layers[[1]])
  blocks <- lapply(layers, function(layer) {
    missing_genes <- setdiff(genes, rownames(layer))
    missing_values <- matrix(NA_real_, length(missing_genes), ncol(layer), dimnames = list(missing_genes, NULL))
    block <- rbind(methods::as(layer, "CsparseMatrix"), methods::as(missing_values, "CsparseMatrix"))
    block[genes, , drop = FALSE]
  })
  joined <- do.call(cbind, blocks)
  if (all(cells %in% colnames(joined))) joined[, cells, drop = FALSE]
}

# The assay with the counts from which IntegrateData or SCTransform derived the active one, or NULL.
find_uncorrected_assay <- function(x) {
  if (!methods::is(x, "Seurat")) return(NULL)
  has_raw_counts <- function(assay) {
    is_sctransform <- inherits(assay, "SCTAssay") || !is.null(assay@misc[["vst.out"]])
    !is_sctransform && length(find_layers(assay, "counts")) > 0
  }
  active <- x[[SeuratObject::DefaultAssay(x)]]
  if (has_raw_counts(active)) return(NULL)
  Find(function(name) has_raw_counts(x[[name]]) && all(rownames(active) %in% rownames(x[[name]])),
       SeuratObject::Assays(x))
}

describe_assay_replacement <- function(x, replacement) {
  sprintf(paste("The active assay %1$s contains corrected values, so the counts of the assay %2$s are used instead.",
                "To adjust for a batch, name its column in covariates; for the corrected values, pass assay = %1$s."),
          format_names(SeuratObject::DefaultAssay(x)), format_names(replacement))
}
