# The design of a DESeqDataSet, which brd_anndata/_design/object_design.py applies.
#
#   formula    in formulaic's syntax
#   columns    pairs of a `column` of obs that represents a term, and a `variable` of that term

add_design <- function(parts, design) {
  terms <- tryCatch(evaluate_terms(design, parts$obs), error = conditionMessage)
  if (is.character(terms)) {
    parts$warnings <- paste0("design(x) is not used: ", terms, ". Pass covariates or design to adjust the fit.")
  } else if (length(terms)) {
    for (term in terms) parts$obs <- set_columns(parts$obs, term$columns)
    pairs <- lapply(terms, function(term) {
      expand.grid(column = names(term$columns), variable = term$variables, stringsAsFactors = FALSE)
    })
    parts$design <- list(formula = format_expression(design), columns = do.call(rbind, pairs))
  }
  parts
}

# A term that is not a column of obs, such as an interaction or a spline, becomes its columns of the model matrix.
evaluate_terms <- function(design, obs) {
  if (!inherits(design, "formula")) stop("it is not a formula")
  expressions <- lapply(attr(stats::terms(design), "term.labels"), str2lang)
  obs <- as.data.frame(obs[all.vars(design)], optional = TRUE)
  # An object from a file may use splines without the package being attached.
  environment(design) <- list2env(list(ns = splines::ns, bs = splines::bs),
                                  parent = environment(design) %||% globalenv())
  model <- if (!all(vapply(expressions, is.name, NA))) stats::model.matrix(design, obs)
  Map(function(expression, index) {
    variables <- all.vars(expression)
    columns <- if (is.name(expression)) obs[variables] else model[, attr(model, "assign") == index, drop = FALSE]
    list(variables = variables, columns = as.data.frame(columns, optional = TRUE))
  }, expressions, seq_along(expressions))
}
