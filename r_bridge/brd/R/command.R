# Run a Python function through `brd exchange`. The request and the response are serialized lists in a
# temporary directory, so no label or option is ever parsed by a shell.

PROTOCOL_VERSION <- 2L

raise_error <- function(...) stop(errorCondition(paste0(...), class = "brd_error"))

find_command <- function() {
  command <- getOption("brd.command", "brd")
  path <- Sys.which(path.expand(command))
  if (!nzchar(path)) {
    raise_error(
      "The command ", format_names(command), " was not found. Install the Python package brd-anndata: run ",
      "`pip install .` in a clone of its repository. If its environment is not on PATH, ",
      'set options(brd.command = "/path/to/environment/bin/brd").'
    )
  }
  unname(path)
}

call_python <- function(function_name, options, parts, stored_result = NULL) {
  command <- find_command()
  directory <- tempfile("brd-")
  dir.create(directory, mode = "0700")
  on.exit(unlink(directory, recursive = TRUE))
  request <- list(version = PROTOCOL_VERSION, function_name = function_name,
                  options = encode_options(options), parts = parts, stored_result = stored_result)
  write_request(request, file.path(directory, "request"))
  log_path <- file.path(directory, "log")
  response_path <- file.path(directory, "response")
  status <- system2(command, c("exchange", shQuote(directory)), stdout = log_path, stderr = log_path)
  if (status != 0 || !file.exists(response_path)) {
    raise_error(command, " exited with status ", status, " and no result:\n",
                paste(utils::tail(readLines(log_path, warn = FALSE), 10), collapse = "\n"))
  }
  response <- readRDS(response_path)
  for (message in response$warnings) warning(warningCondition(message, class = "brd_warning"))
  if (!is.null(response$error)) raise_error(response$error)
  response$value
}

write_request <- function(request, path) {
  connection <- file(path, "wb")
  on.exit(close(connection))
  # Version 2 expands compact sequences to plain vectors.
  serialize(request, connection, xdr = FALSE, version = 2)
}
