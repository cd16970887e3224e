"""Whether a model fits: adequacy tests, influence, collinearity and count diagnostics."""
