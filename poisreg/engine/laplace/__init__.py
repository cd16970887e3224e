"""The likelihood of a mixed model, and its maximum.

The linear predictor is eta = X beta + Z b. The group effects are b = Lambda u for standard normal u, so that their
covariance is Lambda Lambda'. The likelihood is an integral over u. Read `approximation.py` first, which computes it,
and then `surface.py` and `search.py`, which maximise it. `pattern.py` explains the chain, the border and the cells.
"""
