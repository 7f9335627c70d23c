# The R half of convert.py.

is_installed <- function(package) suppressPackageStartupMessages(requireNamespace(package, quietly = TRUE))

call_with_conditions <- function(callee, ...) {
  errors <- warnings <- character()
  value <- withCallingHandlers(
    tryCatch(suppressMessages(callee(...)), error = function(condition) {
      errors <<- conditionMessage(condition)
      NULL
    }),
    warning = function(condition) {
      warnings <<- c(warnings, conditionMessage(condition))
      invokeRestart("muffleWarning")
    }
  )
  list(value, errors, warnings)
}

unpack_strings <- function(bytes, is_missing) {
  strings <- readBin(bytes, "character", length(is_missing))
  Encoding(strings) <- "UTF-8"
  strings[is_missing] <- NA
  strings
}

pack_strings <- function(strings) {
  strings <- as.character(strings)
  # Outside a UTF-8 locale, enc2utf8 would escape the bytes of unmarked strings that are UTF-8 already.
  needs_recoding <- Encoding(strings) == "latin1" | !validUTF8(strings)
  strings[needs_recoding] <- enc2utf8(strings[needs_recoding])
  # rpy2 shares the memory of integers but not of raw bytes, so pad the block to a multiple of 4 bytes.
  bytes <- c(writeBin(strings, raw(), useBytes = TRUE), raw(4))
  list(readBin(bytes, "integer", length(bytes) %/% 4), is.na(strings))
}

make_sparse_matrix <- function(...) {
  methods::new(methods::getClass("dgCMatrix", where = asNamespace("Matrix")), ...)
}
