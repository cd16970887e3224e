"""Poisson regression and its relatives, with R's formulas, numbers and printouts."""

from poisreg import datasets
from poisreg.engine.control import Control
from poisreg.errors import (
    ArgumentError,
    DataError,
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
from poisreg.fitting import glm, glm_nb, hurdle, lm, model_matrix, zeroinfl, zerotrunc
from poisreg.results.fit import Fit
from poisreg.results.glm import GlmFit
from poisreg.results.linear import LinearFit
from poisreg.results.series import newey_west
from poisreg.results.several import anova, compare, lr_test, score_test, vuong_test, wald_test
from poisreg.results.two_part import TwoPartFit

__version__ = "0.2.0"

__all__ = [
    "ArgumentError",
    "Control",
    "DataError",
    "Family",
    "Fit",
    "FitError",
    "FormulaError",
    "Gamma",
    "GlmFit",
    "LimitError",
    "LinearFit",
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
    "hurdle",
    "inverse_gaussian",
    "lm",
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
