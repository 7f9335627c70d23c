\name{brd_table}
\alias{brd_table}
\alias{brd_genes}
\alias{brd_sharing}
\title{Read the results of a fit}
\description{
\code{brd_table} returns all genes, and \code{brd_genes} the short list. They give the same values, in the same
order, as the Python functions \code{sc.get.brd_df} and \code{sc.get.brd_genes}. \code{brd_sharing} classifies
the relevant genes of several contrasts as shared or specific.
}
\usage{
brd_table(x, group = NULL, ..., what = "genes", key = "brd")

brd_genes(x, group = NULL, ..., key = "brd")

brd_sharing(x, groups = NULL, ..., key = "brd")
}
\arguments{
  \item{x}{An object that \code{\link{brd_rank}} returned, or that Python's \code{r_bridge} exported.}
  \item{group}{The name of a contrast; by default all contrasts. In a comparison of two groups, the name of the
    other group gives the reversed contrast.}
  \item{groups}{The contrasts to compare; by default all.}
  \item{\dots}{Named options of the Python function, such as \code{gene_symbols} (a column of the gene table).
    For \code{brd_genes} also \code{n_genes} and \code{direction} (\code{"up"}, \code{"down"} or \code{"both"}).}
  \item{what}{The table: \code{"genes"}, \code{"gene_sets"}, \code{"enrichment"}, \code{"diagnostics"} or
    \code{"samples"}.}
  \item{key}{The \code{key_added} of \code{\link{brd_rank}}.}
}
\details{
The table and the default list of each contrast are stored in \code{x}, and reading them does not require
Python. Further options, a reversed contrast, group labels that have changed since the fit, or the warning that
explains an empty list run the command \command{brd}, which takes a few seconds.
}
\value{
\code{brd_table} returns a data frame with a row for each contrast and gene, most relevant first. Its main columns:
\item{group, names}{The contrast and the gene.}
\item{rank_mean, rank_mode}{The posterior mean and mode of the gene's rank. Rank 1 is the null cluster.}
\item{effect, effect_sd}{The posterior mean and standard deviation of the effect.}
\item{lfsr, svalue}{The local false sign rate, and the s-value.}
\item{relevant, listed}{Whether the gene is significant with a large effect, and whether it is in the short list.}
\item{estimate, se, pval, pval_adj}{The unshrunk estimate, its standard error and its p-values.}
\item{mean_group, mean_reference, pct_group, pct_reference}{Mean expression, and the fraction of samples or
  cells that express the gene.}

\code{brd_genes} returns a character vector, or a named list of them if there are several contrasts and
\code{group} is \code{NULL}. \code{brd_sharing} returns a data frame with each \code{gene}, its \code{pattern} and
its effects.
}
\examples{
\dontrun{
dds <- brd_rank(dds, "dex", reference = "untrt")
head(brd_table(dds))
brd_genes(dds, direction = "up", n_genes = 20)
}
}
