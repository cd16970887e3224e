"""Records R's model matrices for seeded random formulas, for tests/formula/test_terms.py.

    python tests/r/record_formulas.py [--count 300] [--seed 1] [--output tests/r/formulas.json]

Needs Rscript on PATH, or its path in the RSCRIPT environment variable. A matrix X is kept as its column
names, the rows that R dropped, and the number sum(sin(i) * X[i, j] * cos(j)), with i and j from 1.
"""

import argparse
import json
import os
import random
import re
import subprocess
import tempfile
from pathlib import Path

ROWS = 40
MOST_COLUMNS = 24  # keeps the file small
LEVELS = {"a": ["q", "p", "r", "unused"], "b": ["no", "yes"], "o": ["low", "mid", "high"], "fm": ["u", "v", "w"]}

R_PROGRAM = r"""
library(splines)
if (!nzchar(suppressWarnings(Sys.setlocale("LC_COLLATE", "en_US.UTF-8")))) {
  Sys.setlocale("LC_COLLATE", "C.UTF-8")
  icuSetCollate(locale = "en_US")
}
stopifnot(identical(sort(c("B", "a", "A")), c("a", "A", "B")))
d$o <- as.ordered(d$o)
cat(R.version.string, "\n", sep = "")
for (line in readLines(commandArgs(TRUE)[1])) {
  texts <- strsplit(line, "\t")[[1]]
  answer <- tryCatch(suppressWarnings({
    f <- terms(as.formula(texts[1]), data = d)
    if (length(texts) > 1) f <- update(f, as.formula(texts[2]))
    frame <- model.frame(f, d, drop.unused.levels = TRUE)
    X <- model.matrix(attr(frame, "terms"), frame)
    total <- sum(sin(seq_len(nrow(X))) %*% X %*% cos(seq_len(ncol(X))))
    stopifnot(is.finite(total), nrow(X) > 0, ncol(X) > 0)
    c(sprintf("%.10g", total), paste(attr(frame, "na.action") - 1, collapse = " "), colnames(X))
  }), error = function(e) "refused")
  cat(answer, sep = "\t")
  cat("\n")
}
"""

# In a template N stands for numbers, P for positive numbers, L for a logical and G for a factor.
TEMPLATES = {
    "P": "log1p(P); sqrt(P); (P + P); (P * 2.5); P/P; exp(N/50); (abs(N) + 0.5); pmax(N, 1); P^0.5; (P + 1e-3)",
    "N": """P; log(P); log(P, 2); log(P, base = 3); log2(P); log10(P); expm1(N/100); sin(N); cos(2 * pi * N/12);
        tanh(N); atan(N); atan2(N, P); (N - N); (N * N); (N^2); (-N); (-x^2); (2^-k); (k %% 3); (k %/% 2); (-k %% 4);
        round(x); round(x, 1); round(z, digits = -1); floor(x); ceiling(x); trunc(x); signif(z, 2); sign(x);
        pmin(N, N); pmax(m, 0, na.rm = TRUE); pmin(N, 1, N); ifelse(L, N, N); ifelse(L, 1, 0); as.numeric(L);
        (L * N); (L + L); as.integer(z); as.numeric(G); as.integer(a); as.numeric(as.character(k)); (N - mean(x));
        (N - mean(m, na.rm = TRUE)); (N/sd(z)); (N - median(z)); (N - min(x)); (N/max(x, z)); (N - var(x));
        (N - quantile(x, 0.25)); (N - quantile(m, probs = 0.9, na.rm = TRUE)); (N - mean(x, trim = 0.1));
        (N - quantile(z, 0.3, names = FALSE)); (N + 100000); (N * 1e-4);
        (N + 2L); (N - nlevels(b)); plogis(N); (z/sum(z))""",
    "L": """(N > 0.123); (k <= 2); (k == 3); (k != 1); (!L); (L & L); (L | L); is.na(m); (!is.na(fm)); (a == "p");
        (s != 'b'); (a %in% c("p", "q")); (k %in% 1:3); (k %in% c(0, 4)); (o >= "mid"); (o < "high"); (s > "b");
        (x > median(x)); (fm %in% c("u", "w")); (m > 0); as.logical(k); (k == "2"); xor(L, L)""",
    "G": """factor(k); as.factor(k); factor(G); ordered(k); factor(L); factor(s); factor(k/4);
        factor(a, levels = c("r", "p", "q")); factor(k, levels = 4:0); factor(k, levels = c(1, 2, 3));
        factor(b, labels = c("N", "Y")); factor(k, labels = "L"); factor(k, ordered = TRUE); as.ordered(a);
        factor(k, 0:4, c("a", "a", "b", "b", "c")); factor(o, ordered = FALSE); factor(k, exclude = 2);
        ordered(s, levels = c("c", "b", "A")); relevel(a, "r");
        relevel(a, ref = 2); relevel(factor(k), ref = "3"); relevel(factor(s), "b"); droplevels(a);
        interaction(b, G); interaction(a, b, sep = "_"); interaction(b, l, drop = TRUE); factor(round(x));
        interaction(b, a, lex.order = TRUE); cut(N, 3); cut(z, breaks = 2, labels = c("lo", "hi"));
        cut(x, c(-Inf, 0, 1, Inf)); cut(k, c(0, 2, 4)); cut(k, c(0, 2, 4), include.lowest = TRUE);
        cut(k, c(0, 1, 4), right = FALSE, include.lowest = TRUE); cut(z, seq(0, 30, by = 10));
        cut(z, quantile(z), include.lowest = TRUE); cut(z * 1000, 3, dig.lab = 5); cut(z * 1000, 2);
        cut(x, 3, ordered_result = TRUE); cut(z, quantile(z, seq(0, 1, length.out = 4)));
        factor(cut(x, 3, labels = FALSE)); factor(ifelse(L, "in", "out")); factor(paste(b, l))""",
    "V": """I(N); I(N); I(L); I(L); (x > 0); is.na(m); G; G; G; log(P); sqrt(P); scale(N);
        scale(N, scale = FALSE); scale(P, FALSE);
        scale(N, center = 1, scale = 2); I(scale(x)^2); log(scale(z) + 9); poly(x, 2); poly(log(z), 3); poly(z, 1);
        poly(z, degree = 2); poly(N, 2, raw = TRUE); poly(x, z, degree = 2); poly(scale(x), 2); bs(x); bs(z, df = 5);
        bs(x, knots = c(0, 0.5), degree = 2); bs(x, degree = 1); bs(z, 4, intercept = TRUE); bs(m, 4); ns(x); ns(m, 2);
        ns(x, 3); ns(log(z), df = 2); ns(z, knots = c(5, 9)); ns(x, 3, intercept = TRUE); ns(k, 3); ns(N, 2);
        ns(x, knots = 0, Boundary.knots = c(-1, 1)); bs(x, df = 4, Boundary.knots = c(-1, 1)); cbind(x, z);
        ns(z, knots = quantile(z, c(0.3, 0.6))); cbind(x, w = log(z)); cbind(log(z), x^2); cbind(w = x, z);
        C(b, sum); C(o, helmert); C(o, contr.sum); C(o, treatment); C(o, contr.treatment(3, base = 2));
        C(factor(k), base = 3); C(o, poly, 1); C(factor(k), contr.SAS); C(o, "contr.helmert"); C(factor(s), sum);
        C(o, contr.treatment(levels(o), base = 2)); paste0(b, k > 1); factor(fm, exclude = NULL); addNA(fm);
        as.character(k); ifelse(L, "B", "a"); offset(log(P)); log(cbind(z, z + 1)); scale(cbind(x, z))""",
}
COLUMNS = {
    "P": ["z", "Sepal.Length", "`my var`"],
    "N": ["x", "x", "k", "m"],
    "L": ["l", "lm"],
    "G": ["a", "b", "o", "fm"],
    "V": ["x", "z", "m", "a", "a", "b", "b", "o", "s", "l", "lm", "fm", "`my var`", "`2nd`"],
}


def make_data():
    draw = random.Random(0)

    def among(*values):
        return [draw.choice(values) for _ in range(ROWS)]

    def between(low, high, gaps=()):
        return [None if row in gaps else round(draw.uniform(low, high), 3) for row in range(ROWS)]

    return {
        "y": among(0, 1, 2, 3, 5, 8),
        "x": between(-2, 2),
        "z": between(1, 25),
        "m": between(-3, 3, gaps=(2, 17)),
        "Sepal.Length": between(4, 8),
        "my var": between(1, 3),
        "k": among(0, 1, 2, 3, 4),
        "a": among(*LEVELS["a"][:3]),
        "b": among(*LEVELS["b"]),
        "o": among(*LEVELS["o"]),
        "fm": among(*LEVELS["fm"] * 3, None),
        "s": among("b", "A", "c"),
        "2nd": among("x y", "z"),
        "l": among(True, False),
        "lm": among(*[True, False] * 5, None),
    }


def expression(draw, kind, depth):
    if depth <= 0 or draw.random() < 0.3:
        return draw.choice(COLUMNS[kind])
    template = draw.choice(TEMPLATES[kind].split(";")).strip()
    return re.sub(r'(?<![\w."])[NPLG](?![\w"])', lambda found: expression(draw, found[0], depth - 1), template)


def algebra(draw, variables, depth):
    if depth == 0 or draw.random() < 0.2:
        return draw.choice(variables)
    left, right = (algebra(draw, variables, depth - 1) for _ in range(2))
    shapes = ["{} + {}"] * 5 + ["{}:{}", "{} * {}", "({}) * ({})", "({}):({})", "{}/{}", "({})/({})", "{} - {}"]
    return draw.choice([*shapes, "({} + {})^2", "({}) %in% ({})", "({}) - ({})"]).format(left, right)


def make_case(draw):
    """A formula, and now and then a change to update it with."""
    is_about_algebra = draw.random() < 0.4
    variables = [expression(draw, "V", 0 if is_about_algebra else 3) for _ in range(4)]
    right = algebra(draw, variables, 3 if is_about_algebra else draw.choice([0, 1, 2]))
    formula = "y ~ " + draw.choice(["{}"] * 6 + ["0 + {}", "{} - 1", "-1 + {}", "{} + 0 + 1"]).format(right)
    changes = [". ~ . + {}", ". ~ . - {}", "~ . * {}", "log1p(.) ~ {} + .", ". ~ (. + {})^2", ". ~ .:{} - 1"]
    # R's update loses the brackets round a comparison, and with them its meaning.
    is_updated = draw.random() < 0.15 and "(x > 0)" not in variables
    return [formula, draw.choice(changes).format(draw.choice(variables))] if is_updated else [formula]


def in_r(values):
    spelt = ["NA" if value is None else str(value).upper() if type(value) is bool else repr(value) for value in values]
    return f"c({', '.join(spelt)})"


def ask_r(data, cases):
    columns = [
        f"`{name}` = " + (f"factor({in_r(values)}, {in_r(LEVELS[name])})" if name in LEVELS else in_r(values))
        for name, values in data.items()
    ]
    with tempfile.TemporaryDirectory() as folder:
        program, formulas = Path(folder, "program.R"), Path(folder, "formulas.txt")
        program.write_text("d <- data.frame(" + ",\n".join(columns) + ", check.names = FALSE)" + R_PROGRAM)
        formulas.write_text("".join("\t".join(case) + "\n" for case in cases))
        command = [os.environ.get("RSCRIPT", "Rscript"), program, formulas]
        version, *answers = subprocess.check_output(command, text=True).splitlines()
    return version, [answer.split("\t") for answer in answers]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--most-columns", type=int, default=MOST_COLUMNS)
    parser.add_argument("--output", type=Path, default=Path(__file__).with_name("formulas.json"))
    options = parser.parse_args()
    draw, data = random.Random(options.seed), make_data()
    cases = list(dict.fromkeys(tuple(make_case(draw)) for _ in range(2 * options.count)))
    version, answers = ask_r(data, cases)
    records = [
        [case, float(answer[0]), [int(row) for row in answer[1].split()], answer[2:]]
        for case, answer in zip(cases, answers, strict=True)
        if 2 < len(answer) <= 2 + options.most_columns
    ][: options.count]
    head = json.dumps({"version": version, "levels": LEVELS, "data": data}, separators=",:")
    lines = ",\n".join(json.dumps(record, separators=",:") for record in records)
    options.output.write_text(f'{head[:-1]},"cases":[\n{lines}\n]}}\n')


if __name__ == "__main__":
    main()
