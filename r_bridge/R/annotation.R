get_database <- function(package) getExportedValue(package, package)

# A chip package maps probes to Entrez IDs, and names the organism package that has all other annotation.
get_organism_package <- function(package) {
  organism <- get0(sub("[.]db$", "ORGPKG", package), asNamespace(package), inherits = FALSE)
  if (is.null(organism)) package else paste0(organism, ".db")
}

# Pairs of two types of ID, sorted so that the first pair of each source ID is its preferred match.
select_id_pairs <- function(package, source, target) {
  database <- get_database(package)
  keytypes <- AnnotationDbi::keytypes(database)
  unknown <- setdiff(c(source, target), keytypes)
  if (length(unknown)) {
    stop(package, " has no IDs of type ", unknown[1], ". Choose from ", toString(keytypes), ".")
  }
  organism <- get_organism_package(package)
  keytype <- if (organism == package) "ENTREZID" else "PROBEID"
  columns <- unique(c(source, target, "ENTREZID", if (source == "ALIAS") "SYMBOL"))
  pairs <- AnnotationDbi::select(database, AnnotationDbi::keys(database, keytype), columns, keytype)
  pairs <- pairs[!is.na(pairs[[source]]) & !is.na(pairs[[target]]), , drop = FALSE]
  annotated <- query_database(organism, "SELECT gene_id FROM genes WHERE _id IN (SELECT _id FROM go)")$gene_id
  # One gene's official symbol is often another gene's alias.
  is_official <- if (source == "ALIAS") pairs$ALIAS == pairs$SYMBOL else logical(nrow(pairs))
  pairs <- pairs[order(!is_official, !pairs$ENTREZID %in% annotated), , drop = FALSE]
  data.frame(source = pairs[[source]], target = pairs[[target]])
}

query_database <- function(package, sql) DBI::dbGetQuery(AnnotationDbi::dbconn(get_database(package)), sql)

# Each gene's terms and their ancestors. AnnotationDbi::select is many times slower for these rows.
select_go_members <- function(package, ontology) {
  table <- c(BP = "go_bp_all", CC = "go_cc_all", MF = "go_mf_all")[[ontology]]
  rows <- query_database(package, paste("SELECT go_id, _id AS gene FROM", table))
  genes <- query_database(package, "SELECT _id AS gene, gene_id FROM genes")
  ids <- unique(rows$go_id)
  list(
    term = match(rows$go_id, ids) - 1L,
    terms = paste0(ids, "~", AnnotationDbi::Term(GO.db::GOTERM)[ids]),
    gene = match(rows$gene, genes$gene) - 1L,
    genes = genes$gene_id
  )
}

run_goana <- function(genes, universe, species) {
  table <- limma::goana(genes, universe = universe, species = species)
  cbind(GO = rownames(table), table)
}

make_gene_list <- function(scores, universe, selected_genes) {
  list(scores = stats::setNames(scores, universe), genes = selected_genes, universe = universe)
}
