# `parts` is the list that _export.py builds. Its matrices are genes by samples.

as_data_frame <- function(frame, names) S4Vectors::DataFrame(frame, row.names = names, check.names = FALSE)

as_sce <- function(parts) {
  sce <- SingleCellExperiment::SingleCellExperiment(
    assays = parts$assays,
    rowData = as_data_frame(parts$var, parts$var_names),
    colData = as_data_frame(parts$obs, parts$obs_names),
    metadata = as.list(parts$results)
  )
  add_row_names <- function(x) if (is.data.frame(x)) as_data_frame(x, parts$obs_names) else x
  SingleCellExperiment::reducedDims(sce) <- lapply(parts$obsm, add_row_names)
  for (i in seq_along(parts$obsp)) {
    SingleCellExperiment::colPair(sce, names(parts$obsp)[i]) <- parts$obsp[[i]]
  }
  if (!is.null(parts[["raw"]])) SingleCellExperiment::altExp(sce, "raw") <- as_sce(parts[["raw"]])
  sce
}

as_eset <- function(parts) {
  as_annotated_frame <- function(frame, names) Biobase::AnnotatedDataFrame(`row.names<-`(frame, names))
  assays <- lapply(parts$assays, `dimnames<-`, list(parts$var_names, parts$obs_names))
  Biobase::ExpressionSet(
    list2env(assays, parent = emptyenv()),
    phenoData = as_annotated_frame(parts$obs, parts$obs_names),
    featureData = as_annotated_frame(parts$var, parts$var_names),
    experimentData = Biobase::MIAME(other = as.list(parts$results)),
    annotation = as.character(parts$annotation)
  )
}

write_rds_file <- function(x, path) {
  # The default compression level is several times slower, for a file that is only slightly smaller.
  connection <- gzfile(path, "wb", compression = 1)
  on.exit(close(connection))
  saveRDS(x, connection)
}
