# DESeq2's contrasts, such as c("dex", "trt", "untrt"), as expressions in the coefficients of a formula.

translate_contrasts <- function(options, parts) {
  names(options)[names(options) == "contrast"] <- "contrasts" # DESeq2's name for it
  columns <- get_sample_columns(parts)
  is_triple <- function(value) {
    is.character(value) && length(value) == 3 && is.null(names(value)) && all(value[2:3] %in% columns[[value[1]]])
  }
  contrasts <- options[["contrasts"]]
  if (is_triple(contrasts)) contrasts <- list(contrasts)
  if (!is.list(contrasts) || !any(vapply(contrasts, is_triple, NA))) return(options)

  names <- names(contrasts) %||% character(length(contrasts))
  variables <- character()
  for (index in seq_along(contrasts)) {
    value <- contrasts[[index]]
    if (is_triple(value)) {
      if (is.numeric(columns[[value[1]]])) {
        raise_error("contrasts compares levels of ", format_names(value[1]), ", which is numeric. Make it a factor.")
      }
      variables <- union(variables, value[1])
      contrasts[[index]] <- sprintf("%1$s[%2$s] - %1$s[%3$s]", value[1], value[2], value[3])
      value <- sprintf("%s_%s_vs_%s", value[1], value[2], value[3])
    }
    if (!nzchar(names[index])) names[index] <- toString(encode_option(value, "contrasts"))
  }
  options$contrasts <- stats::setNames(contrasts, names)
  if (isTRUE(options[["groupby"]] %in% variables)) options$groupby <- NULL
  has_object_design <- is.null(options[["covariates"]]) && all(variables %in% parts$design$columns$variable)
  if (is.null(options[["design"]]) && !has_object_design) {
    terms <- lapply(union(options[["covariates"]], variables), as.name)
    options$design <- call("~", Reduce(function(left, right) call("+", left, right), terms))
    options$covariates <- NULL
  }
  options
}
