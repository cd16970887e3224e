"""The findings of `check()`. Each one that is a problem ends with the call to try next."""

import json
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from poisreg.diagnostics import adequacy
from poisreg.diagnostics.collinearity import inflation_factors
from poisreg.diagnostics.influence import SATURATED, Influence
from poisreg.errors import counted, listing
from poisreg.families.zeros import Mixed, Truncated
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
        found += _collinearity(model)
    return found


def _refit_call(model: Model, function: str, *arguments: str) -> str:
    recipe = model.sample.recipe
    given = [
        f"{key}={'...' if node.label[0] == '<' else json.dumps(node.label)}" for key, node in recipe.extras.items()
    ]
    return f"{function}({', '.join([json.dumps(recipe.formula.text, ensure_ascii=False), 'data', *arguments, *given])})"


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
        test, ratio = adequacy.dispersion_test(model, "greater")
        p_value = test.p_value
        if isinstance(model, GlmModel):
            ratio = model.pearson / model.df_residual
        remedy = 'fit.summary(vcov="HC0")'
        if model.theta is None:
            remedy = _refit_call(model, "glm_nb") if isinstance(model, GlmModel) else 'fit.update(dist="negbin")'
    elif isinstance(model, GlmModel) and model.sample.source.reduce(lambda b: np.count_nonzero(b.y % 1)):
        ratio, remedy = model.pearson / model.df_residual, 'fit.update(family="quasibinomial")'
        p_value = chi_square_tail(model.pearson, model.df_residual)
    else:
        return
    text = f"The variance is {format_number(ratio, 3)} times what the model assumes"
    # The test loses power when one row dominates its variance, so a large ratio counts by itself.
    is_gross = ratio > 2 and chi_square_tail(ratio * model.df_residual, model.df_residual) < 1e-6
    if (p_value < _SIGNIFICANT and ratio > _NOTABLE_RATIO) or is_gross:
        yield Finding("Overdispersion", True, f"{text}, so the standard errors are too small.", remedy)
    else:
        yield Finding("Overdispersion", False, f"{text}.")


def _zeros(model: Model) -> Iterator[Finding]:
    if not model.counts or isinstance(model.counts, Truncated | Mixed):
        return
    test, observed, expected = adequacy.zero_test(model, "greater")
    text = f"{format_number(observed)} observed, where the model expects {expected:,.1f}."
    is_problem = bool(test.p_value < _SIGNIFICANT and observed > max(_NOTABLE_RATIO * expected, 1))
    remedy = _refit_call(model, "hurdle", *(['dist="negbin"'] if model.theta else []))
    yield Finding("Excess zeros", is_problem, text, remedy * is_problem)


def _influence(model: GlmModel) -> Iterator[Finding]:
    if not model.rank:
        return
    # Under overdispersion every row would look influential.
    excess = model.pearson / model.df_residual / model.dispersion
    excess, allowing = (excess, ", after allowing for overdispersion") if excess > _NOTABLE_RATIO else (1, "")
    distances = Influence(model).cooks_distance() / excess
    worst = distances[distances > _INFLUENTIAL].nlargest(50)
    worst = worst.compute() if model.sample.parts.is_lazy else worst
    if not len(worst):
        yield Finding("Influential rows", False, f"None has a Cook's distance above {_INFLUENTIAL}{allowing}.")
        return
    rows = listing([f"{label} ({distance:.2f})" for label, distance in worst.items()])
    text = f"{counted(len(worst), 'row')} with a Cook's distance above {_INFLUENTIAL}{allowing}: {rows}."
    yield Finding("Influential rows", True, text, "fit.dfbetas()")


def _collinearity(model: GlmModel) -> Iterator[Finding]:
    terms = model_terms(model)
    if aliased := [model.names[column] for columns, _ in model.solution.aliased for column in columns]:
        yield Finding("Collinearity", True, f"{listing(aliased)} is a combination of other columns.", "fit.drop1()")
    elif len(terms) > 1 and not model.solution.limit and model.rank <= _MOST_COLUMNS:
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
