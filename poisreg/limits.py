"""Limits on formulas and designs. Each lies above real use and turns a runaway into a quick error."""

from poisreg.errors import LimitError

FORMULA_CHARACTERS = 50_000
NESTING = 50
TERMS = 5_000
TERM_PRODUCTS = 40_000  # pairs of terms multiplied while `*`, `:`, `/` and `^` are expanded
SEQUENCE_LENGTH = 1_000_000
CONSTANT_VALUES = 200_000  # in all of a formula's sequences and other constants, or else four for each row
BASIS_COLUMNS = 1_000
POLYNOMIAL_DEGREE = 94
ORTHOGONAL_DEGREE = 30  # not much higher, powers cannot be told apart in double precision
LEVELS = 500_000
IDENTIFIER_LEVELS = 1_000  # past this many levels, a factor with about one row for each is an ID
DENSE_COEFFICIENTS = 10_000  # those outside the largest factor, whose block costs next to nothing
JOINT_COEFFICIENTS = 5_000  # in vif(), and in a Wald test with clusters
CELLS = 20_000_000

_ALWAYS_AVAILABLE_BYTES = 2**27


def require_columns(what: str, rows: int, columns: int) -> None:
    """Refuse a matrix, made inside a formula, that is too wide or too large."""
    if columns > BASIS_COLUMNS:
        raise LimitError(f"{what[:80]} has {columns:,} columns, and the limit is {BASIS_COLUMNS:,}.")
    require_memory(3.0 * rows * columns, what[:80], "Use fewer columns, or a Dask frame.")


def require_dense(coefficients: int, what: str) -> None:
    if coefficients > JOINT_COEFFICIENTS:
        raise LimitError(
            f"{what} needs the whole covariance of {coefficients:,} coefficients, and the limit is "
            f"{JOINT_COEFFICIENTS:,}. Likelihood-ratio tests have no such limit."
        )


def require_memory(doubles: float, what: str, remedy: str) -> None:
    """Refuse to start on arrays that the machine cannot hold."""
    needed = 8.0 * doubles
    if needed < _ALWAYS_AVAILABLE_BYTES:
        return
    import psutil

    available = psutil.virtual_memory().available
    if needed > available:
        raise LimitError(
            f"{what} needs about {needed / 1e9:,.1f} GB of memory, and {available / 1e9:,.1f} GB are free. {remedy}"
        )
