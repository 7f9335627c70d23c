# Reduce options to vectors and lists, whatever their names, so that Python alone validates them.

encode_options <- function(options) {
  if (!all(nzchar(names(options)))) raise_error("Every option in `...` must be named.")
  Map(encode_option, options, names(options))
}

encode_option <- function(value, name) {
  if (name == "contrasts" && inherits(value, "formula") && length(value) == 2) value <- value[[2]]
  if (is.language(value) && !is.expression(value)) return(format_expression(value))
  if (name == "gene_sets" && is_table(value)) return(as_plain_frame(value))
  # Python would read the numbers by position, and R's coefficients may be in another order.
  if (name == "contrasts" && is.numeric(value) && !is.null(names(value) %||% dim(value))) {
    raise_error("contrasts cannot be a matrix or a named numeric vector. ",
                'Pass expressions in the coefficients, such as list(a_vs_b = "a - b").')
  }
  # Elsewhere, the names of a vector are incidental, as in `mask_var = rowSums(counts) > 10`.
  has_contrast_names <- name == "contrasts" && !is.null(names(value))
  if (is.list(value) || is.expression(value) || has_contrast_names) return(lapply(value, encode_option, name))
  if (!is.null(value) && !is.atomic(value)) {
    raise_error(name, " must be a vector, a list or a formula, but has class ", format_names(class(value)), ".")
  }
  as.vector(unname(value))
}

# Write a formula in formulaic's syntax, in which the arguments of a function are Python expressions.
format_expression <- function(node, is_argument = FALSE) {
  if (is.name(node)) {
    name <- as.character(node)
    pattern <- if (is_argument) "^[A-Za-z_][A-Za-z0-9_]*$" else "^[A-Za-z_][A-Za-z0-9_.]*$"
    return(if (grepl(pattern, name)) name else paste0("`", name, "`"))
  }
  if (is.logical(node)) return(if (isTRUE(node)) "True" else "False")
  if (!is.call(node)) return(if (is.numeric(node)) as.character(node) else deparse1(node))
  callee <- sub("^(splines|stats|base)::", "", deparse1(node[[1]], backtick = FALSE))
  is_function <- grepl("^[A-Za-z]", callee)
  operands <- vapply(as.list(node)[-1], format_expression, "", is_argument || is_function)
  if (is_function) {
    keywords <- names(operands) %||% character(length(operands))
    arguments <- toString(paste0(keywords, ifelse(nzchar(keywords), "=", ""), operands))
    if (callee == "c") return(sprintf("[%s]", arguments))
    return(sprintf("%s(%s)", sub("^(as[.])?factor$", "C", callee), arguments))
  }
  switch(callee,
    "(" = sprintf("(%s)", operands),
    "[" = sprintf("%s[%s]", operands[1], toString(operands[-1])),
    ":" = paste(operands, collapse = ":"),
    "^" = paste(operands, collapse = " ** "),
    if (length(operands) == 1) paste(callee, operands) else paste(operands, collapse = sprintf(" %s ", callee))
  )
}
