# Counts of 200 genes in 12 samples. Genes 1 to 5 are 8 times higher in the treated samples.
set.seed(1)
samples <- data.frame(
  condition = factor(rep(c("control", "treated"), each = 6)),
  strain = factor(rep(c("mutant", "wild"), 6)),
  minute = rep(c(0, 0, 15, 15, 30, 30), 2),
  row.names = paste0("s", 1:12)
)
means <- outer(stats::runif(200, 50, 500), stats::runif(12, 0.5, 2))
means[1:5, 7:12] <- 8 * means[1:5, 7:12]
counts <- matrix(as.integer(stats::rnbinom(2400, mu = means, size = 30)), 200,
                 dimnames = list(paste0("g", 1:200), rownames(samples)))
factors <- seq(0.7, 1.8, length.out = 12)
