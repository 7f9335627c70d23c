\name{brd_plot}
\alias{brd_plot}
\alias{brd_report}
\title{Plot a fit, or write its report}
\description{
\code{brd_plot} runs one of the Python functions \code{sc.pl.brd_*}. \code{brd_report} writes
\file{report.html} and the tables of all contrasts. Neither refits.
}
\usage{
brd_plot(x, kind = "volcano", group = NULL, ..., file = NULL, key = "brd")

brd_report(x, directory, ..., key = "brd")
}
\arguments{
  \item{x}{An object that \code{\link{brd_rank}} returned.}
  \item{kind}{\code{"volcano"}, \code{"genes"}, \code{"expression"}, \code{"heatmap"}, \code{"samples"},
    \code{"scatter"}, \code{"gene_sets"}, \code{"enrichment"}, \code{"ranks"}, \code{"density"} or \code{"trace"}.}
  \item{group}{The contrasts to plot; by default all. For \code{"scatter"}, those of the x and the y axis.}
  \item{\dots}{Named options of the Python function, such as \code{gene_symbols}, a plot's \code{n_genes} and
    \code{genes}, or the report's \code{title} and \code{overwrite}.}
  \item{file}{A path that ends in \file{.pdf}, \file{.png}, \file{.svg}, \file{.jpg} or \file{.tiff}. By default
    the plot is drawn on the current device, as a raster image.}
  \item{directory}{The output directory.}
  \item{key}{The \code{key_added} of \code{\link{brd_rank}}.}
}
\value{Invisibly, \code{file} or the path of \file{report.html}.}
\examples{
\dontrun{
brd_plot(dds, "volcano", gene_symbols = "symbol", file = "volcano.pdf")
brd_report(dds, "report", gene_symbols = "symbol")
}
}
