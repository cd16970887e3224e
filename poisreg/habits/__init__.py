"""What to write in place of a misspelt name, or of one from R or statsmodels. Such names are never accepted.

The tables here are written as in those packages, and `Pointers` finds an entry in any case and punctuation.
"""
