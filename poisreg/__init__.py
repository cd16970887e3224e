"""Poisson regression and its relatives, with R's formulas, numbers and printouts."""

from typing import TYPE_CHECKING

from poisreg import datasets
from poisreg.engine.control import Control
from poisreg.errors import (
    ArgumentError,
    DataError,
    FileError,
    FitError,
    FormulaError,
    LimitError,
    PoisregError,
    PoisregWarning,
)
from poisreg.families.family import Family
from poisreg.families.glm_families import (
    Gamma,
    binomial,
    gaussian,
    inverse_gaussian,
    negative_binomial,
    poisson,
    quasi,
    quasibinomial,
    quasipoisson,
    tweedie,
)
from poisreg.fitting.mixed import glmer, glmer_nb, lmer
from poisreg.fitting.regression import glm, glm_nb, lm, model_matrix
from poisreg.fitting.two_part import hurdle, zeroinfl, zerotrunc
from poisreg.loading import LoadedFit, load
from poisreg.results import unknown_names as _unknown_names
from poisreg.results.fit import Fit
from poisreg.results.glm import GlmFit
from poisreg.results.linear import LinearFit
from poisreg.results.linear_mixed import LmerFit
from poisreg.results.mixed import MixedFit
from poisreg.results.mixed_counts import GlmerFit, MixedTwoPartFit
from poisreg.results.series import newey_west
from poisreg.results.several import anova, compare, lr_test, score_test, vuong_test, wald_test
from poisreg.results.two_part import TwoPartFit

__version__ = "0.3.2"

__all__ = [
    "ArgumentError",
    "Control",
    "DataError",
    "Family",
    "FileError",
    "Fit",
    "FitError",
    "FormulaError",
    "Gamma",
    "GlmFit",
    "GlmerFit",
    "LimitError",
    "LinearFit",
    "LmerFit",
    "LoadedFit",
    "MixedFit",
    "MixedTwoPartFit",
    "PoisregError",
    "PoisregWarning",
    "TwoPartFit",
    "anova",
    "binomial",
    "compare",
    "datasets",
    "gaussian",
    "glm",
    "glm_nb",
    "glmer",
    "glmer_nb",
    "hurdle",
    "inverse_gaussian",
    "lm",
    "lmer",
    "load",
    "lr_test",
    "model_matrix",
    "negative_binomial",
    "newey_west",
    "poisson",
    "quasi",
    "quasibinomial",
    "quasipoisson",
    "score_test",
    "tweedie",
    "vuong_test",
    "wald_test",
    "zeroinfl",
    "zerotrunc",
]

if not TYPE_CHECKING:  # a type checker would take it to mean that any name is right

    def __getattr__(name: str) -> object:
        raise _unknown_names.unknown_in_package(name, __all__, Fit)
