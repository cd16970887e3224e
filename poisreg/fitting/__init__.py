"""The functions that fit models. Each reads its arguments into a model frame, fits a model, and wraps it in a fit."""
