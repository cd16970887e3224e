"""The findings of `check()`. Each one that is a problem ends with the call to try next."""

import json
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from poisreg.diagnostics import dispersion, zeros
from poisreg.diagnostics.collinearity import inflation_factors
from poisreg.diagnostics.influence import SATURATED, Influence
from poisreg.errors import counted, listing
from poisreg.families.densities import is_fraction
from poisreg.families.zeros import Mixed, Truncated, innermost
from poisreg.fitting.generalised import GlmModel
from poisreg.fitting.model import Model
from poisreg.fitting.notes import notes
from poisreg.formatting import format_number
from poisreg.inference.laws import chi_square_tail
from poisreg.inference.steps import model_terms

_SIGNIFICANT = 0.01
_NOTABLE_RATIO = 1.1  # with many rows, a trifling excess is significant too
_INFLUENTIAL = 0.5  # Cook's distance, at the Pearson dispersion if that is larger
_COLLINEAR = 5.0  # variance inflation for each degree of freedom
_MOST_COLUMNS = 2000


class Finding(NamedTuple):
    topic: str
    is_problem: bool
    text: str
    next_call: str = ""


def findings(model: Model) -> list[Finding]:
    found = list(_estimates(model))
    if model.df_residual <= 0:
        return [*found, Finding("Residuals", True, SATURATED, "fit.drop1()")]
    found += _dispersion(model)
    found += _zeros(model)
    if isinstance(model, GlmModel):
        found += _influence(model)
    return [*found, *_collinearity(model)]


def _refit_call(model: Model, function: str, *arguments: str) -> str:
    """What was given as an object, as `data` was, stands here under its keyword's name."""
    recipe = model.sample.recipe
    text = partial(json.dumps, ensure_ascii=False)
    given = [f"{key}={key if f'({key})' in recipe.env else text(node.label)}" for key, node in recipe.extras.items()]
    given += [f"na_action={text(recipe.na_action)}"] * (recipe.na_action != "omit")
    given += ["env=env"] * any(not name.startswith("(") for name in recipe.env)
    return f"{function}({', '.join([text(recipe.formula.text), 'data', *arguments, *given])})"


def _has_fractions(model: Model) -> bool:
    return bool(model.sample.source.reduce(lambda block: np.count_nonzero(is_fraction(block.y))))


def _wider_model(model: Model) -> str:
    """The call that allows for more variance, under the same link."""
    family, link = model.family, model.family.link.name
    if model.theta is not None:
        return 'fit.summary(vcov="HC0")'
    if not isinstance(model, GlmModel):
        return 'fit.update(dist="negbin")'
    if model.counts and link in ("log", "sqrt", "identity") and not _has_fractions(model):
        return _refit_call(model, "glm_nb", *[f'link="{link}"'] * (link != "log"))
    is_usual = link == ("logit" if family.is_proportion else "log")
    quasi = f'"quasi{family.name}"' if is_usual else f'quasi{family.name}("{link}")'
    return f"fit.update(family={quasi})"


def _estimates(model: Model) -> Iterator[Finding]:
    solution = model.solution
    if solution.limit:
        names = listing(model.names[np.isin(model.public, model.unbounded)].tolist())
        yield Finding("Separation", True, f"No finite estimate exists for {names}.", "fit.confint()")
    else:
        yield Finding("Separation", False, "No estimate runs to infinity.")
    if not solution.converged:
        yield Finding("Convergence", True, notes(model)[0], "fit.history")
    if solution.on_boundary:
        yield Finding("Boundary", True, "Some fitted means are at the end of their range.", "fit.confint()")


def _dispersion(model: Model) -> Iterator[Finding]:
    if model.estimates_dispersion:
        return
    if model.counts:
        ratio, test = dispersion.measure_dispersion(model)
        p_value = test.tails.upper
        if isinstance(model, GlmModel):
            ratio = model.pearson / model.df_residual
    elif isinstance(model, GlmModel) and _has_fractions(model):  # a 0/1 response shows no dispersion
        ratio = model.pearson / model.df_residual
        p_value = chi_square_tail(model.pearson, model.df_residual)
    else:
        return
    text = f"The variance is {format_number(ratio, 3)} times what the model assumes"
    # The test loses power when one row dominates its variance, so a large ratio counts by itself.
    is_gross = ratio > 2 and chi_square_tail(ratio * model.df_residual, model.df_residual) < 1e-6
    if (p_value < _SIGNIFICANT and ratio > _NOTABLE_RATIO) or is_gross:
        yield Finding("Overdispersion", True, f"{text}, so the standard errors are too small.", _wider_model(model))
    else:
        yield Finding("Overdispersion", False, f"{text}.")


def _zeros(model: Model) -> Iterator[Finding]:
    if not model.counts or isinstance(model.counts, Truncated | Mixed) or _has_fractions(model):
        return
    observed, expected, test, _ = zeros.measure_zeros(model)
    text = f"{format_number(observed)} observed, where the model expects {expected:,.1f}."
    is_problem = bool(test.tails.upper < _SIGNIFICANT and observed > max(_NOTABLE_RATIO * expected, 1))
    is_negative_binomial = model.theta is not None or innermost(model.counts).theta < np.inf
    remedy = _refit_call(model, "hurdle", *['dist="negbin"'] * is_negative_binomial)
    yield Finding("Excess zeros", is_problem, text, remedy * is_problem)


def _influence(model: GlmModel) -> Iterator[Finding]:
    if not model.rank:
        return
    # Under overdispersion every row would look influential.
    excess = model.pearson / model.df_residual / model.dispersion
    excess, allowing = (excess, ", after allowing for overdispersion") if excess > _NOTABLE_RATIO else (1, "")
    distances = Influence(model).cooks_distance() / excess
    worst = distances[distances > _INFLUENTIAL]
    worst = (worst.compute() if model.sample.parts.is_lazy else worst).sort_values(ascending=False, kind="stable")
    if not len(worst):
        yield Finding("Influential rows", False, f"None has a Cook's distance above {_INFLUENTIAL}{allowing}.")
        return
    rows = listing([f"{label} ({distance:.2f})" for label, distance in worst.items()])
    text = f"{counted(len(worst), 'row')} with a Cook's distance above {_INFLUENTIAL}{allowing}: {rows}."
    yield Finding("Influential rows", True, text, "fit.dfbetas()")


def _collinearity(model: Model) -> Iterator[Finding]:
    terms = model_terms(model)
    held = [column for columns, _ in model.solution.aliased for column in columns]
    if aliased := model.names[np.isin(model.public, held)].tolist():
        verb = "is a combination" if len(aliased) == 1 else "are combinations"
        yield Finding("Collinearity", True, f"{listing(aliased)} {verb} of other columns.", "fit.drop1()")
    elif isinstance(model, GlmModel) and len(terms) > 1 and not model.solution.limit and model.rank <= _MOST_COLUMNS:
        variables = model.sample.recipe.formula.variables
        names = [{name for label in term.key for name in variables[label].names()} for term in terms]
        # Terms that share a column, such as x and I(x^2), are collinear by design.
        alone = [sum(bool(own & other) for other in names) == 1 for own in names]
        factors = (inflation_factors(model).iloc[:, 2] ** 2)[alone]
        if len(high := factors[factors > _COLLINEAR]):
            shown = listing([f"{label} ({factor:.1f})" for label, factor in high.items()])
            yield Finding("Collinearity", True, f"Variance inflation is above {_COLLINEAR:g} for {shown}.", "fit.vif()")
        elif len(factors):
            yield Finding("Collinearity", False, f"The largest variance inflation is {factors.max():.1f}.")
