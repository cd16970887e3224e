"""What one row contributes to a fit: links, variance functions, GLM families and distributions of counts."""

from typing import TYPE_CHECKING

from poisreg.errors import UnknownNameError

if not TYPE_CHECKING:  # a type checker would take it to mean that any name is right

    def __getattr__(name: str) -> object:
        """For the habit of statsmodels, `sm.families.Poisson()`."""
        raise UnknownNameError(f'poisreg.families has no {name}. Write family="poisson", or poisreg.poisson("sqrt").')
