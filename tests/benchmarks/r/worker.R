# The child process that times one R contender, by the rules of worker.py.
# The job's script defines `adapters`: each takes the frame and the job, and returns
# list(run, read), of which only run is on the clock.

# One line, since the parent reports the last line of a crash.
options(show.error.messages = FALSE, error = function() {
  message(gsub("\\s+", " ", geterrmessage()))
  quit(status = 1)
})

load_frame <- function(job, rows) {
  names <- c("y", job$numeric, unlist(job$factors))
  frame <- lapply(setNames(nm = names), function(name) readBin(file.path(job$folder, name), "double", rows))
  for (name in job$factors) frame[[name]] <- factor(as.integer(frame[[name]]))
  as.data.frame(frame)
}

# Sys.time() counts microseconds; system.time() only milliseconds.
now <- function() as.numeric(Sys.time())

time_repeats <- function(trial, budget) {
  times <- numeric()
  started <- now()
  repeat {
    before <- now()
    result <- trial$run()
    after <- now()
    times <- c(times, after - before)
    if (after - started > if (length(times) >= 3) budget$enough_seconds else budget$too_many_seconds) break
  }
  answer <- lapply(trial$read(result), function(values) I(as.numeric(values)))
  list(seconds = median(times), repeats = length(times), answer = answer)
}

memory_mb <- function(field) {
  line <- grep(field, readLines("/proc/self/status"), value = TRUE)
  as.numeric(gsub("\\D", "", line)) * 1024 / 1e6
}

time_watching_memory <- function(trial, budget) {
  if (!file.exists("/proc/self/clear_refs")) return(time_repeats(trial, budget))
  force(trial)
  cat("5", file = "/proc/self/clear_refs")  # resets the kernel's high-water mark
  resident <- memory_mb("VmRSS")
  outcome <- time_repeats(trial, budget)
  peak <- memory_mb("VmHWM")
  c(outcome, peak_mb = peak, extra_mb = peak - resident)
}

job <- jsonlite::fromJSON(readLines("stdin", warn = FALSE))
job$formula <- as.formula(job$formula)
source(job$script)
trial_on <- function(rows) adapters[[job$adapter]](load_frame(job, rows), job)

invisible(trial_on(job$warm_up_rows)$run())
outcome <- time_watching_memory(trial_on(job$workload$rows), job$budget)
jsonlite::write_json(outcome, job$output, auto_unbox = TRUE, digits = NA, na = "null")
