# Records how R formats random numbers and tables, for test_formatting.py and test_text_tables.py.
#
#   Rscript tests/r/record_formatting.R [output file] [cases of each kind]
#
# Run it in a UTF-8 locale. Numbers are stored as hexadecimal text, which loses no bit.

arguments <- commandArgs(trailingOnly = TRUE)
output <- if (length(arguments) > 0) arguments[1] else "tests/r/formatting.json"
count <- if (length(arguments) > 1) as.integer(arguments[2]) else 30
stopifnot(l10n_info()$`UTF-8`)
invisible(loadNamespace("MASS"))
options(width = 10000)
set.seed(1)

pick <- function(x, n = 1) x[sample.int(length(x), n, replace = TRUE)]
exact <- function(x) I(sprintf("%a", as.double(x)))
printed <- function(code) paste(capture.output(code), collapse = "\n")
sprinkle <- function(x, special, rate = 0.1) ifelse(runif(length(x)) < rate, pick(special, length(x)), x)

numbers <- function(n, special = c(0, NA, Inf, -Inf)) {
  size <- 10^(pick(c(-3:5, -3:5, -20:20, -150, 150)) + round(rnorm(n, sd = pick(c(0, 1, 1, 4)))))
  x <- switch(pick(1:5),
    rnorm(n) * size,
    signif(rnorm(n) * size, pick(1:6)),
    (pick(-2000:2000, n) + 0.5) / 10^pick(0:5), # ties
    (1 - pick(c(1, 4, 5, 6), n) * 10^-pick(1:8, n)) * size, # about to gain a digit
    round(rexp(n) * 10^pick(0:6))
  )
  sprinkle(x, special)
}

p_values <- function(n) sprinkle(runif(n)^pick(c(1, 1, 3, 10, 60), n), c(0, 1, NA, 10^-(1:5), 0.05), 0.2)

row_names <- function(n) {
  sample(c("(Intercept)", "x", "log(Area)", "woolB:tensionM", "007", "1e5", "  indented", "größe",
           "地域東", "e\u0301te\u0301", "<none>", "two\nlines", "True", "trailing "), n)
}

table_case <- function(frame, digits, expected, ...) {
  columns <- lapply(frame, function(x) {
    list(type = typeof(x), values = if (is.double(x)) exact(x) else I(x))
  })
  list(rows = I(rownames(frame)), columns = columns, digits = digits, expected = printed(expected), ...)
}

vector_case <- function(compute, x = numbers(pick(1:6)), digits = pick(1:8), ...) {
  list(values = exact(x), digits = digits, expected = compute(x, digits), ...)
}

anova_layouts <- list(
  c("Df", "Deviance", "Resid. Df", "Resid. Dev", "Pr(>Chi)"),
  c("Df", "Deviance", "Resid. Df", "Resid. Dev", "Cp"),
  c("Resid. Df", "Resid. Dev", "Df", "Deviance", "Rao", "Pr(>Chi)"),
  c("Df", "Sum Sq", "Mean Sq", "F value", "Pr(>F)"),
  c("Res.Df", "RSS", "Df", "Sum of Sq", "F", "Pr(>F)"),
  c("Df", "Deviance", "AIC", "scaled dev.", "Pr(>Chi)"),
  c("Df", "Deviance", "AIC"),
  c("LR Chisq", "Df", "Pr(>Chisq)"),
  c("Df", "Chisq", "F", "Pr(>Chisq)")
)

kinds <- list(
  format_numbers = function() {
    nsmall <- pick(c(0, 0, 2))
    vector_case(function(x, digits) I(format(x, digits = digits, nsmall = nsmall)), nsmall = nsmall)
  },
  format_number = function() vector_case(function(x, digits) deparse(x), numbers(1, c(0, 1e5, Inf)), 15),
  format_p_values = function() {
    eps <- pick(c(.Machine$double.eps, .Machine$double.eps, 1e-4))
    vector_case(function(x, digits) I(format.pval(x, digits, eps)), p_values(pick(1:6)), eps = exact(eps))
  },
  format_general = function() vector_case(function(x, digits) formatC(x, digits = digits), numbers(1)),
  signif = function() vector_case(function(x, digits) exact(signif(x, digits))),
  round_decimals = function() vector_case(function(x, digits) exact(round(x, digits))),
  zap_small = function() vector_case(function(x, digits) exact(zapsmall(x, digits))),
  quantile_table = function() {
    labels <- c("Min", "1Q", "Median", "3Q", "Max")
    vector_case(function(x, digits) printed(print(setNames(x, labels), digits = digits)), sort(numbers(5, 0)))
  },
  named_vector = function() {
    n <- pick(1:8)
    cells <- setNames(format(numbers(n), digits = 4), row_names(n))
    gap <- pick(1:3)
    width <- pick(c(10, 40, 80))
    list(names = I(names(cells)), cells = I(unname(cells)), gap = gap, width = width,
         expected = printed(print(cells, print.gap = gap, quote = FALSE, width = width)))
  },
  coefficient_table = function() {
    n <- pick(1:4)
    estimate <- numbers(n)
    if (!any(is.finite(estimate))) estimate[1] <- 1 # otherwise R leaves infinite estimates blank
    error <- abs(if (runif(1) < 0.5) numbers(n, 0) else estimate * rexp(n))
    table <- cbind(estimate, error, estimate / error, p_values(n))
    table[is.na(table)] <- NaN
    table[!is.finite(estimate), -1] <- NA
    table[is.na(estimate), 1] <- NA
    dimnames(table) <- list(row_names(n), c("Estimate", "Std. Error", "z value", "Pr(>|z|)"))
    digits <- pick(c(4, 4, 2:7))
    table_case(as.data.frame(table), digits, printCoefmat(table, digits = digits, na.print = "NA"))
  },
  anova_table = function() {
    n <- pick(1:4)
    frame <- data.frame(row.names = row_names(n))
    for (name in pick(anova_layouts)[[1]]) {
      frame[[name]] <- if (startsWith(name, "Pr(")) p_values(n)
        else if (endsWith(name, "Df")) as.double(sprinkle(round(rexp(n) * 10^pick(0:6)), NA))
        else numbers(n, c(0, NA))
    }
    if (runif(1) < 0.15) {
      frame$Test <- pick(c("", "1 vs 2"), n)
      return(table_case(frame, 5, print(structure(frame, class = c("Anova", "data.frame")))))
    }
    digits <- pick(c(5, 5, 3:7))
    table_case(frame, digits, print(structure(frame, class = c("anova", "data.frame")), digits = digits))
  },
  correlation_table = function() {
    n <- pick(2:4)
    design <- matrix(rnorm(20 * n, mean = pick(0:3)), 20)
    fit <- summary(lm(rnorm(20) ~ 0 + design), correlation = TRUE)
    dimnames(fit$correlation) <- rep(list(row_names(n)), 2)
    lines <- capture.output(print(fit))
    triangle <- lines[match("Correlation of Coefficients:", lines) + seq_len(n)]
    table_case(as.data.frame(fit$correlation), 4, writeLines(triangle))
  },
  plain_table = function() {
    n <- pick(1:4)
    frame <- data.frame(term = sprinkle(row_names(n), NA_character_, 0.05), estimate = numbers(n),
                        n = pick(c(1L, 25L, 100000L, NA), n), kept = pick(c(TRUE, FALSE), n),
                        p_value = p_values(n), row.names = row_names(n))
    digits <- pick(3:7)
    index <- runif(1) < 0.7
    shown <- frame
    shown$p_value <- format.pval(frame$p_value, digits)
    table_case(frame, digits, print(shown, digits = digits, row.names = index), index = index)
  }
)

cases <- lapply(kinds, function(make) replicate(count, make(), simplify = FALSE))
jsonlite::write_json(c(list(version = R.version.string), cases), output, auto_unbox = TRUE, na = "null")
