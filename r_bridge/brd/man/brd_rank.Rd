\name{brd_rank}
\alias{brd_rank}
\alias{brd}
\alias{brd-package}
\title{Sort genes into ranks of relevance}
\description{
Fits Bayesian Relevance Determination to an expression object, by running the command \command{brd} of the
Python package \samp{brd-anndata} on temporary files.
}
\usage{
brd_rank(x, groupby = NULL, ..., assay = NULL, layer = NULL, samples = NULL)
}
\arguments{
  \item{x}{An \code{ExpressionSet}, a \code{SummarizedExperiment} or a subclass such as \code{DESeqDataSet} or
    \code{SingleCellExperiment}, a \code{DGEList}, an \code{EList}, a \code{Seurat} object, a matrix with genes
    in rows, or a list of such a matrix and a data frame of samples. Alternatively a finished fit:
    \code{DESeqResults}, an \code{MArrayLM} (its last coefficient, or the option \code{coef}), or a data frame
    with the columns \code{estimate}, \code{se} and optionally \code{df}.}
  \item{groupby}{The name of the column of the sample table that contains the groups. Omit it to pass
    \code{design}.}
  \item{\dots}{Named options of the Python function \code{sc.tl.brd_rank}. See the section below.}
  \item{assay, layer}{The name of the matrix to fit. By default the first that exists of \code{"X"},
    \code{"exprs"}, \code{"logcounts"} and \code{"counts"}, or else the first assay. For a \code{Seurat} object,
    \code{assay} is by default the active one, and \code{layer} is \code{"data"} or \code{"counts"}.
    If the default contains corrected values, the counts of \code{x} are fitted instead, with a warning.}
  \item{samples}{A data frame whose columns are added to the sample table for this fit; a matrix requires it.
    Rows are matched to the column names of \code{x} by row names, or else by a column of names. A table with
    neither is matched by position.}
}
\section{Options}{
Every option of the Python function is accepted. These are the most common:
\describe{
  \item{\code{groups}, \code{reference}}{The groups to rank genes for, and the groups to compare each with. By
    default, each group against the rest; two groups give the second level against the first.}
  \item{\code{covariates}}{Columns to adjust for, such as a batch or the patient in a paired design.
    By default, the other terms of a \code{DESeqDataSet}'s design, if that contains \code{groupby}.}
  \item{\code{design}, \code{contrasts}}{A one-sided formula, and its terms or linear expressions in its
    coefficients, as strings or one-sided formulas. A named list gives named contrasts. DESeq2's
    \code{c("dex", "trt", "untrt")} is a contrast too. The default design is that of a \code{DESeqDataSet}.}
  \item{\code{sample_key}}{For cells, the column that identifies the donor or sample. Cells are aggregated to
    pseudobulk samples.}
  \item{\code{within}}{Repeat the comparison for each value of these columns, such as the cell type.}
  \item{\code{size_factors}}{A column of size factors. By default, those that \code{x} contains.}
  \item{\code{mask_var}}{A logical vector, or a logical column of the gene table, that selects the genes to fit.}
  \item{\code{min_effect}}{Test whether the absolute log2 fold change exceeds this value.}
  \item{\code{prior}}{A list such as \code{list(log_concentration = c(-3, 2))}.}
  \item{\code{rng}}{The random seed, 0 by default. \code{set.seed} has no effect.}
  \item{\code{key_added}}{The name under which the results are stored, \code{"brd"} by default.}
}
}
\details{
The command is searched on \env{PATH}. To use another, set
\code{options(brd.command = "/path/to/environment/bin/brd")}.

Python's errors and warnings are signalled as conditions of class \code{brd_error} and \code{brd_warning}.
}
\value{
\code{x}, in its own class and with all its contents. Its gene table gains columns such as \code{brd_rank_mean}
and \code{brd_relevant}, and its metadata a list \code{brd} with a data frame for each contrast.
}
\seealso{\code{\link{brd_table}} and \code{\link{brd_genes}} read the results, and
\code{\link{brd_gene_sets}}, \code{\link{brd_plot}} and \code{\link{brd_report}} continue from them.}
\examples{
set.seed(1)
samples <- data.frame(condition = rep(c("control", "treated"), each = 6))
values <- matrix(rnorm(300 * 12, mean = 8), 300, dimnames = list(paste0("gene", 1:300), NULL))
values[1:5, 7:12] <- values[1:5, 7:12] + 5

if (nzchar(Sys.which(getOption("brd.command", "brd")))) {
  fit <- brd_rank(values, "condition", samples = samples)
  print(brd_genes(fit))
  head(brd_table(fit))
}
}
