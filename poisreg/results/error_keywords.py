"""The keywords that choose standard errors."""

from typing import Any, TypedDict

from poisreg.errors import ArgumentError, suggestion
from poisreg.inference.covariance import ErrorChoice


class ErrorOptions(TypedDict, total=False):
    dispersion: float | str | None
    vcov: Any
    cluster: Any
    data: Any


def read_errors(keywords: ErrorOptions) -> ErrorChoice:
    for keyword in keywords:
        if keyword not in ErrorOptions.__annotations__:
            hint = suggestion(keyword, ErrorOptions.__annotations__)
            raise ArgumentError(f"There is no argument {keyword}.{hint}")
    return ErrorChoice(**keywords)
