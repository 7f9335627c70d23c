# For each split: camera's seconds without and with its preparation, and the smallest FDR of camera and of a
# rank-sum test of the genes' moderated t.
suppressMessages(library(edgeR))
args <- commandArgs(TRUE)
directory <- args[1]
is_counts <- as.logical(args[3])

genes <- readLines(file.path(directory, "genes"))
splits <- as.matrix(read.csv(file.path(directory, "splits"), header = FALSE))
values <- matrix(readBin(file.path(directory, "values"), double(), length(genes) * ncol(splits)), length(genes))
fields <- strsplit(readLines(args[2]), "\t")
sets <- lapply(fields, `[`, -(1:2))

results <- apply(splits, 1, function(split) {
  start <- proc.time()[["user.self"]]
  y <- values[, split >= 0]
  design <- cbind(1, split[split >= 0])
  is_kept <- if (is_counts) filterByExpr(y, design) else rowSums(y != y[, 1]) > 0
  y <- y[is_kept, ]
  if (is_counts) y <- voom(calcNormFactors(DGEList(y)), design)
  members <- match(unlist(sets), genes[is_kept])
  index <- split(members[!is.na(members)], rep(seq_along(sets), lengths(sets))[!is.na(members)])
  index <- index[lengths(index) >= 10 & lengths(index) <= 500]
  seconds <- system.time(competitive <- camera(y, index, design), gcFirst = FALSE)[["user.self"]]
  total_seconds <- proc.time()[["user.self"]] - start
  ranks <- rank(eBayes(lmFit(y, design))$t[, 2])
  n <- length(ranks)
  z <- vapply(index, function(i) (mean(ranks[i]) - (n + 1) / 2) / sqrt((n + 1) * (n - length(i)) / 12 / length(i)), 0)
  c(seconds, total_seconds, min(competitive$FDR), min(p.adjust(2 * pnorm(-abs(z)), "BH")))
})
writeBin(as.vector(results), file.path(directory, "output"))
