"""Limits on formulas and designs. Each lies above real use, and turns a runaway into a quick error."""

from poisreg.errors import LimitError
from poisreg.machine import free_bytes

# Reading a formula
FORMULA_CHARACTERS = 50_000  # ten for each of the most terms
NESTING = 50  # levels of brackets and calls, which keeps the parser within Python's limit on recursion
TERMS = 5_000  # all the interactions of twelve variables are 4,095
TERM_PRODUCTS = 40_000  # pairs of terms multiplied while `*`, `:`, `/` and `^` are expanded

# Evaluating it
SEQUENCE_LENGTH = 1_000_000  # of `a:b`, seq() or c(), which is 8 MB
CONSTANT_VALUES = 200_000  # in all of a formula's sequences and other constants, or else four for each row
BASIS_COLUMNS = 1_000  # of a spline, a polynomial or another matrix, each of which is stored in full
POLYNOMIAL_DEGREE = 94  # as for R's contr.poly
ORTHOGONAL_DEGREE = 30  # not much higher, powers cannot be told apart in double precision

# The design
LEVELS = 500_000  # of a factor, and also the columns of a model
IDENTIFIER_LEVELS = 1_000  # past this many levels, a factor with about one row for each is an ID
CELLS = 20_000_000  # combinations of the levels in an interaction, where a number for each takes 160 MB
DENSE_COEFFICIENTS = 10_000  # those outside the largest factor; their part of X'WX takes 800 MB
SOLVE_MULTIPLICATIONS = 250_000_000_000  # to invert X'WX once; a fit then takes about a minute
JOINT_COEFFICIENTS = 5_000  # in vif() and in a Wald test with clusters; their covariance takes 200 MB

# Mixed models
EFFECTS_PER_GROUP = 30  # their covariance has 465 parameters, each of which costs a pass for the standard errors
CROSSED_EFFECTS = 10_000  # those that cross the grouping with the most groups; their part of H takes 800 MB
MIXED_COEFFICIENTS = 2_000  # each costs a pass for the standard errors

_BYTES_PER_DOUBLE = 8
_ALWAYS_AVAILABLE_BYTES = 2**27  # 128 MiB; for less, it is not worth asking the system
_COPIES_OF_BASIS = 3  # room for a matrix and the working copies made while it is built
_MOST_QUOTED_CHARACTERS = 80  # of an expression in a message: one line


def require_columns(expression: str, rows: int, columns: int) -> None:
    """Refuse the matrix of an expression in a formula, such as a spline's basis, if it is too wide or too large."""
    subject = expression[:_MOST_QUOTED_CHARACTERS]
    if columns > BASIS_COLUMNS:
        raise LimitError(f"{subject} has {columns:,} columns, and the limit is {BASIS_COLUMNS:,}.")
    require_memory(_COPIES_OF_BASIS * rows * columns, subject, "Use fewer columns, or a Dask frame.")


def require_dense(coefficients: int, subject: str) -> None:
    """Refuse to form the whole covariance matrix of too many coefficients. `subject` starts the message."""
    if coefficients > JOINT_COEFFICIENTS:
        raise LimitError(
            f"{subject} needs the whole covariance of {coefficients:,} coefficients, and the limit is "
            f"{JOINT_COEFFICIENTS:,}. Likelihood-ratio tests have no such limit."
        )


def require_random_effects(group: str, effects: int) -> None:
    if effects > EFFECTS_PER_GROUP:
        raise LimitError(
            f"Each group of {group} would have {effects:,} random effects, and the limit is {EFFECTS_PER_GROUP}. "
            f"For a factor f, write (1 | {group}) + (1 | f:{group}) in place of (f | {group})."
        )


def require_memory(doubles: float, subject: str, remedy: str) -> None:
    """Refuse to start on arrays of so many doubles, if they would not fit in the free memory."""
    needed_bytes = _BYTES_PER_DOUBLE * float(doubles)
    if needed_bytes < _ALWAYS_AVAILABLE_BYTES:
        return
    free = free_bytes()
    if needed_bytes > free:
        raise LimitError(
            f"{subject} needs about {needed_bytes / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB are free. {remedy}"
        )
