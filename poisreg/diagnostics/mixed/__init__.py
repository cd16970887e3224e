"""The diagnostics of models with random effects.

A group's effects are fitted to its own rows, so the residuals about them are too small: by half in groups of two, and
almost wholly where each row has an effect. Here each row is judged instead by what the *other* rows predict for it.

- working_model.py: the linear mixed model that stands in for the fit, as weighted least squares does for a GLM;
- predictions.py: from that, the normal distribution of each row's predictor given the other rows;
- mixtures.py: from that, the distribution of its count;
- left_out_rows.py and panels.py: what the plots and tables show;
- moment_tests.py, with row_functions.py and sum_covariance.py: the tests of dispersion and of zeros;
- the other files: the rest of `check()`, and the errors of `explain()`.
"""
