run_fdrtool <- function(x, statistic) {
  fit <- fdrtool::fdrtool(x, statistic = statistic, plot = FALSE, verbose = FALSE)
  data.frame(pval = fit$pval, qval = fit$qval, lfdr = fit$lfdr)
}
