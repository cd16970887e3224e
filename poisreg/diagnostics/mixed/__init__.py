"""The diagnostics of models with random effects.

A group's effects are fitted to its own rows, so the residuals about them are too small: by half in groups of two, and
almost wholly where each row has an effect. Here each row is judged instead by what the *other* rows predict for it.

- working_model.py: the linear mixed model that stands in for the fit, as weighted least squares does for a GLM;
- predictions.py: from that, the normal distribution of each row's predictor given the other rows;
- mixtures.py: from that, the distribution of its count;
- the other files: the tests and the searches of `check()`.
"""
