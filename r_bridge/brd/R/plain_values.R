# Reduce matrices and tables to the types that Python decodes: vectors, factors, matrices and dgCMatrix.

is_table <- function(x) inherits(x, c("data.frame", "DFrame"))

is_numeric_matrix <- function(x) {
  if (length(dim(x)) != 2) return(FALSE)
  if (is_table(x)) return(all(vapply(as.list(x), is.numeric, NA)))
  if (methods::is(x, "DelayedArray")) return(DelayedArray::type(x) %in% c("double", "integer", "logical"))
  isS4(x) || is.numeric(x) || is.logical(x)
}

as_plain_matrix <- function(x) {
  if (methods::is(x, "SelfHits")) return(as_adjacency_matrix(x))
  if (methods::is(x, "sparseMatrix") || (methods::is(x, "DelayedArray") && DelayedArray::is_sparse(x))) {
    x <- Reduce(methods::as, c("CsparseMatrix", "generalMatrix", "dMatrix"), x)
    attr(x, RESULTS_ATTRIBUTE) <- NULL
    return(x)
  }
  x <- as.matrix(x)
  if (!all(names(attributes(x)) %in% c("dim", "dimnames"))) attributes(x) <- list(dim = dim(x))
  x
}

# The weight of an edge is its first numeric column, or 1 if it has none.
as_adjacency_matrix <- function(hits) {
  weights <- c(Filter(is.numeric, as.list(S4Vectors::mcols(hits))), list(rep(1, length(hits))))[[1]]
  Matrix::sparseMatrix(S4Vectors::from(hits), S4Vectors::to(hits), x = as.double(weights),
                       dims = rep(S4Vectors::nnode(hits), 2))
}

as_plain_embedding <- function(x) if (is_table(x)) as_plain_frame(x) else as_plain_matrix(x)

# Nested tables and arrays are flattened to one column for each of their columns.
as_plain_frame <- function(frame) {
  columns <- list()
  for (index in seq_len(ncol(frame))) {
    column <- frame[[index]]
    name <- colnames(frame)[index]
    if (length(dim(column)) > 2) column <- matrix(column, nrow(frame))
    if (length(dim(column)) == 2) {
      nested <- as.list(as_plain_frame(as.data.frame(column)))
      columns <- c(columns, stats::setNames(nested, sprintf("%s.%s", name, names(nested))))
    } else {
      columns <- c(columns, stats::setNames(list(as_plain_column(column)), name))
    }
  }
  list2DF(stats::setNames(columns, make.unique(as.character(names(columns)))), nrow(frame))
}

# Anything but numbers, logicals and factors becomes strings.
as_plain_column <- function(column) {
  if (methods::is(column, "Rle")) column <- S4Vectors::decode(column)
  if (is.factor(column)) {
    classes <- c(if (is.ordered(column)) "ordered", "factor")
    return(structure(as.integer(column), levels = levels(column), class = classes))
  }
  if (inherits(column, "integer64")) return(as.character(column))
  if (is.numeric(column) || is.logical(column)) return(as.vector(column))
  is_list <- is.list(column) || methods::is(column, "List")
  if (is_list && !inherits(column, "POSIXlt") && !methods::is(column, "XStringSet")) {
    return(vapply(as.list(column), function(item) toString(as.character(item)), "", USE.NAMES = FALSE))
  }
  as.character(column)
}
