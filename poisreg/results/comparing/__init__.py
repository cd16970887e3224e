"""The parts of the table that `compare()` makes: its rows of coefficients, their numbers, its figures and its notes."""
