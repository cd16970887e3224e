"""The calls that `check()` offers next. Each runs as written, given `fit` and `data`, and keeps the model."""

import json

from poisreg.diagnostics.repeats import pearson_dispersion, sample_size
from poisreg.formatting import format_number
from poisreg.formula.contrasts import Contrast
from poisreg.formula.syntax import FunctionCall
from poisreg.frame.weights import WeightMeaning
from poisreg.models.model import Model

ROBUST_ERRORS = 'fit.summary(vcov="HC1")'

_NEGATIVE_BINOMIAL_LINKS = ("log", "sqrt", "identity")


def for_overdispersion(model: Model) -> str:
    """Negative binomial counts where they can replace the Poisson's, and otherwise errors that fit the data."""
    if model.parameters.shape is not None:
        return ROBUST_ERRORS
    if not model.glm:
        return 'fit.update(dist="negbin")'
    link = model.family.link.name
    # Off the log link, only a Poisson mean can be multiplied by an exposure.
    takes_link = link in _NEGATIVE_BINOMIAL_LINKS and model.frame.spec.multiplier is None
    if model.distribution and takes_link and _can_change_function(model):
        arguments = [] if link == "log" else [f'link="{link}"']
        return _call(model, "glm_nb", model.frame.spec.formula.text, arguments)
    return with_estimated_dispersion(model)


def with_estimated_dispersion(model: Model) -> str:
    """The errors at the dispersion of the observations, or robust ones where the model has no such scale."""
    if not model.objective_is_deviance:
        return ROBUST_ERRORS
    size = sample_size(model)
    if size.observations != model.df.counted_rows:
        # A quasi family would divide by the rows of the frequency table, not by its observations.
        return f"fit.summary(dispersion={format_number(pearson_dispersion(model), 4)})"
    family = model.family
    if family.link.name == ("logit" if family.is_proportion else "log"):
        return f'fit.update(family="quasi{family.name}")'
    link = family.call.partition("link = ")[2].removesuffix(")")
    return f"fit.update(family=quasi{family.name}({link}))"


def for_excess_zeros(model: Model, is_overdispersed: bool) -> str:
    """A hurdle where one can keep the model's mean, and otherwise a look at the counts."""
    if not model.glm:
        return "fit.count_table()"
    if model.family.link.name != "log" or not _can_change_function(model):
        return "fit.count_table()" if model.distribution else ROBUST_ERRORS
    is_poisson = model.distribution is not None and model.distribution.name == "poisson"
    arguments = [] if is_poisson and not is_overdispersed else ['dist="negbin"']
    return _call(model, "hurdle", _hurdle_formula(model), arguments)


def with_terms(change: str) -> str:
    return f"fit.update({_quoted(change)})"


def _hurdle_formula(model: Model) -> str:
    """An offset of the log mean is no offset of the log odds, so the zero part takes it as a term."""
    spec = model.frame.spec
    (part,) = spec.formula.parts
    offsets = [*part.offsets, *([spec.extras["offset"]] if "offset" in spec.extras else [])]
    if not offsets:
        return spec.formula.text
    terms = [term.label for term in model.parameters.terms if term.key]
    for offset in offsets:
        is_wrapped = isinstance(offset, FunctionCall) and offset.function == "offset"
        terms.append(f"I({(offset.children[0] if is_wrapped else offset).label})")
    return f"{spec.formula.text} | {' + '.join(terms)}"


def _can_change_function(model: Model) -> bool:
    """Whether the response is the count itself, and every argument can be written out as text."""
    frame = model.frame
    spec = frame.spec
    has_named_contrasts = all(contrast == Contrast(contrast.scheme) for contrast in spec.contrasts.values())
    return frame.weight_meaning is WeightMeaning.FREQUENCIES and has_named_contrasts and not spec.env


def _call(model: Model, function: str, formula: str, arguments: list[str]) -> str:
    spec = model.frame.spec
    kept = [f"{name}={_quoted(node.label)}" for name, node in spec.extras.items()]
    if spec.contrasts:
        contrasts = {name: f"contr.{contrast.scheme}" for name, contrast in spec.contrasts.items()}
        kept.append(f"contrasts={_quoted(contrasts)}")
    if spec.na_action != "omit":
        kept.append(f"na_action={_quoted(spec.na_action)}")
    return f"{function}({', '.join([_quoted(formula), 'data', *arguments, *kept])})"


def _quoted(value: str | dict[str, str]) -> str:
    return json.dumps(value, ensure_ascii=False)
