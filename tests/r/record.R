# Answers the cases that record.py sends.
for (file in c("common.R", "references.R", "mixed_references.R")) source(file.path(commandArgs(TRUE)[1], file))
frames <- lapply(request$frames, read_frame)

answer <- function(case) {
  # update() and step() look for the data in the global environment.
  d <<- frames[[case$data]]
  value <- function() suppressMessages(withVisible(eval(parse(text = case$code), globalenv())))
  if (case$kind %in% c("text", "layout"))
    return(list(printed({found <- value(); if (found$visible) print(found$value)})))
  found <- value()$value
  numbers <- paste(sprintf("%.9g", as.numeric(unlist(found))), collapse = " ")
  if (case$kind == "numbers") return(list(numbers))
  list(numbers, paste(if (is.null(dim(found))) names(found) else unlist(dimnames(found)), collapse = "|"))
}

reply(lapply(request$cases, function(case) tryCatch(answer(case), error = conditionMessage)))
