# Records R's smoothers and the contents of its diagnostic panels, for test_smoothers.py and test_figures.py.
#
#   Rscript tests/r/record_smoothers.R [output file] [number of random cases]

arguments <- commandArgs(trailingOnly = TRUE)
output <- if (length(arguments) > 0) arguments[1] else "tests/r/smoothers.json"
count <- if (length(arguments) > 1) as.integer(arguments[2]) else 4
set.seed(1)

smoothed <- function(x, y) {
  x <- signif(unname(x), 6)
  y <- signif(unname(y), 6)
  corners <- function(curve) I(approx(curve, xout = seq(min(x), max(x), length.out = 12), ties = mean)$y)
  list(x = x, y = y, loess = suppressWarnings(loess.smooth(x, y))$y,
       lowess = corners(lowess(x, y)), plain_lowess = corners(lowess(x, y, iter = 0)))
}
residual_case <- function(fit) smoothed(predict(fit), residuals(fit, "pearson"))
random_case <- function(number) {
  x <- round(rexp(sample(12:60, 1)) * 10, sample(0:2, 1))
  smoothed(x, sin(x / 5) + rt(length(x), 2))
}

gala <- read.csv("datasets/gala.csv", row.names = 1)
crabs <- read.csv("datasets/crabs.csv")
poisson_fit <- glm(Species ~ log(Area) + Elevation + Nearest, poisson, gala)
linear_fit <- lm(sqrt(Species) ~ log(Area) + Elevation, gala, weights = Nearest)

cases <- c(
  list(gala = residual_case(poisson_fit), crabs = residual_case(glm(Sa ~ W, poisson, crabs)),
       warpbreaks = residual_case(glm(breaks ~ wool * tension, poisson, warpbreaks))),
  setNames(lapply(seq_len(count), random_case), paste0("random", seq_len(count)))
)

# What plot() draws, as seen by the graphics functions that it calls.
panel <- function(fit, which) {
  seen <- list()
  note <- function(key, value) seen[[key]] <<- value
  graphics <- asNamespace("graphics")
  suppressMessages({
    trace("plot.xy", bquote(.(note)(type, xy[c("x", "y")])), print = FALSE, where = graphics)
    trace("text.default", bquote(if (all(labels %in% rownames(gala))) .(note)("names", labels)),
          print = FALSE, where = graphics)
  })
  pdf(NULL)
  plot(fit, which)
  dev.off()
  points <- if (is.null(seen[["p"]])) seen[["h"]] else seen[["p"]]
  list(x = unname(points$x), y = unname(points$y), names = seen$names)
}
panels <- lapply(list(glm = poisson_fit, lm = linear_fit), function(fit) lapply(1:6, panel, fit = fit))

jsonlite::write_json(list(version = R.version.string, cases = cases, panels = panels), output,
                     auto_unbox = TRUE, digits = I(8))
