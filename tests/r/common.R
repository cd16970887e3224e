# The R side of rscript.py.
suppressMessages({library(MASS); library(pscl); library(splines); library(statmod)})
options(width = 10000, useFancyQuotes = TRUE, warn = -1)

request <- jsonlite::read_json(commandArgs(TRUE)[2])

reply <- function(answers) {
  jsonlite::write_json(list(version = R.version.string, answers = answers), commandArgs(TRUE)[3],
                       auto_unbox = TRUE, digits = NA, na = "string", null = "null")
}

read_frame <- function(frame) {
  columns <- lapply(frame$columns, function(column) {
    values <- unlist(column$values)
    if (is.null(column$levels)) return(replace(as.numeric(values), values == "nan", NA))
    factor(values, seq_along(column$levels), unlist(column$levels), ordered = column$ordered)
  })
  data.frame(columns, row.names = unlist(frame$rows))
}

printed <- function(code) paste(capture.output(code), collapse = "\n")

# MASS and pscl stop well short of the maximum unless told otherwise.
tight <- glm.control(epsilon = 1e-13, maxit = 200)
tight_zeroinfl <- zeroinfl.control(reltol = 1e-15)
tight_hurdle <- hurdle.control(reltol = 1e-15)
