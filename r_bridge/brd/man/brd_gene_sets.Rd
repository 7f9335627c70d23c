\name{brd_gene_sets}
\alias{brd_gene_sets}
\alias{brd_enrich}
\title{Test gene sets}
\description{
\code{brd_gene_sets} tests each set's score in the samples under the fitted design, which accounts for the
correlation between genes. \code{brd_enrich} tests the relevant genes for over-representation, as DAVID does,
and needs no samples.
}
\usage{
brd_gene_sets(x, gene_sets, ..., key = "brd")

brd_enrich(x, gene_sets, ..., key = "brd")
}
\arguments{
  \item{x}{An object that \code{\link{brd_rank}} returned.}
  \item{gene_sets}{A named list of gene vectors, a data frame with the columns \code{term} and \code{gene}, the
    paths of GMT files, or a collection to download: \code{"hallmark"}, \code{"reactome"} or \code{"go_bp"}, with
    the suffix \code{"_mouse"} for mouse genes.}
  \item{\dots}{Named options of \code{sc.tl.brd_gene_sets} or \code{sc.tl.brd_enrich}, such as \code{min_size},
    \code{max_size} and \code{gene_symbols} (the column of the gene table that names genes as the sets do).}
  \item{key}{The \code{key_added} of \code{\link{brd_rank}}.}
}
\value{
\code{x} with the results, which \code{\link{brd_table}} returns for \code{what = "gene_sets"} or
\code{what = "enrichment"}.
}
\examples{
\dontrun{
dds <- brd_gene_sets(dds, "hallmark", gene_symbols = "symbol")
head(brd_table(dds, what = "gene_sets"))
}
}
