"""Fitting with absorbed factors, whose dummies D are too many for X'WX to be formed.

The levels' effects are parameters like any others, and follow the coefficients in the vector beta. IRLS and Newton's
method run as they do for any model. Only the normal equations are solved in another way: start with equations.py.
"""
