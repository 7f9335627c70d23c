# Run a baseline method on each matrix in a binary file.
# Usage: Rscript r_baselines.R METHOD DIRECTORY GENE_COUNT SAMPLE_COUNT
# DIRECTORY contains `values`, matrices of genes x samples, and `design`, whose last column is tested. For ashr a
# matrix is genes x (estimate, se). `output` gets, for each matrix, the elapsed seconds and genes x (effect, se, score).
# The score of voom-filtered is 1 - the adjusted p-value.
args <- commandArgs(TRUE)
shape <- as.integer(args[3:4])
design_path <- file.path(args[2], "design")
design <- matrix(readBin(design_path, "double", file.size(design_path) / 8), shape[2], byrow = TRUE)
tested <- ncol(design)

fit_limma <- function(values, design, trend) {
  fit <- limma::eBayes(limma::lmFit(values, design), trend = trend)
  cbind(fit$coefficients[, tested], fit$stdev.unscaled[, tested] * sqrt(fit$s2.post), abs(fit$t[, tested]))
}

fit_method <- switch(args[1],
  "limma-trend" = function(values) fit_limma(values, design, trend = TRUE),
  "limma-sva" = function(values) {
    capture.output(surrogates <- sva::sva(values, design, design[, -tested, drop = FALSE]))
    fit_limma(values, if (surrogates$n.sv) cbind(design, surrogates$sv) else design, trend = TRUE)
  },
  voom = function(values) {
    fit_limma(limma::voom(edgeR::calcNormFactors(edgeR::DGEList(values)), design), design, trend = FALSE)
  },
  "voom-filtered" = function(values) {
    is_expressed <- edgeR::filterByExpr(values, design)
    fit <- limma::eBayes(limma::lmFit(limma::voom(edgeR::calcNormFactors(edgeR::DGEList(values[is_expressed, ])), design), design))
    table <- matrix(NA_real_, nrow(values), 3)
    table[is_expressed, ] <- cbind(fit$coefficients[, tested], NA, 1 - p.adjust(fit$p.value[, tested], "BH"))
    table
  },
  edgeR = function(values) {
    counts <- edgeR::estimateDisp(edgeR::calcNormFactors(edgeR::DGEList(values)), design)
    table <- edgeR::glmQLFTest(edgeR::glmQLFit(counts, design), coef = tested)$table
    cbind(table$logFC, abs(table$logFC) / sqrt(table$F), sqrt(table$F))
  },
  DESeq2 = function(values) suppressMessages({
    colnames(design) <- paste0("x", seq_len(tested))
    data_set <- DESeq2::DESeqDataSetFromMatrix(values, data.frame(sample = seq_len(shape[2])), design)
    table <- DESeq2::results(DESeq2::DESeq(data_set, quiet = TRUE), name = colnames(design)[tested])
    cbind(table$log2FoldChange, table$lfcSE, abs(table$stat))
  }),
  ashr = function(values) {
    fit <- ashr::ash(values[, 1], values[, 2], mixcompdist = "normal")
    cbind(ashr::get_pm(fit), ashr::get_psd(fit), -ashr::get_lfsr(fit))
  }
)

# Loading a package is not part of the timing.
package <- switch(args[1], "limma-trend" = "limma", "limma-sva" = "sva", voom = , "voom-filtered" = "edgeR", args[1])
invisible(suppressMessages(loadNamespace(package)))

set.seed(0)
input <- file(file.path(args[2], "values"), "rb")
output <- file(file.path(args[2], "output"), "wb")
while (length(values <- readBin(input, "double", prod(shape)))) {
  seconds <- system.time(table <- fit_method(matrix(values, shape[1])))[["elapsed"]]
  writeBin(unname(c(seconds, table)), output)
}
close(output)
