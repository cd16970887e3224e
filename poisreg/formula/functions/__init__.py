"""The functions that a formula can call. `calls.FUNCTIONS` lists them by their names in R.

Each takes a `CallContext` and then R's arguments under R's names, with underscores for dots. An argument is whatever
the user's expression came to, so it is an `object` until `numbers`, `is_true` or the like has checked it.
"""
