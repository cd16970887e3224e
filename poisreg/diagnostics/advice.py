"""The calls that `check()` offers next. Each runs as written, given `fit` and `data`, and keeps the model."""

import json

from poisreg.diagnostics.mixed.predictions import has_row_effect
from poisreg.diagnostics.repeats import pearson_dispersion
from poisreg.formatting import format_number
from poisreg.formula.contrasts import Contrast
from poisreg.formula.terms import inside_offset
from poisreg.frame.weights import WeightMeaning
from poisreg.models.model import Model

ROBUST_ERRORS = 'fit.summary(vcov="HC1")'
LOOK_AT_VARIANCE = "fit.plot_mean_variance()"

_GLM_NB_LINKS = ("log", "sqrt", "identity")


def for_overdispersion(model: Model) -> str:
    """Negative binomial counts where they can replace the Poisson's, and otherwise errors that fit the data."""
    if model.random_effects:
        return _for_overdispersion_within_groups(model)
    if model.parameters.shape is not None:
        return ROBUST_ERRORS
    if not model.glm:
        return 'fit.update(dist="negbin")'
    return _with_estimated_theta(model, "glm_nb") or with_estimated_dispersion(model)


def _with_estimated_theta(model: Model, function: str) -> str | None:
    """None where `function` cannot take the model."""
    link = model.family.link.name
    # Off the log link, only a Poisson mean can be multiplied by an exposure.
    takes_it = link in _GLM_NB_LINKS and model.frame.spec.direct_exposure is None
    if not (model.distribution and takes_it and _can_be_written_out(model)):
        return None
    arguments = [] if link == "log" else [f'link="{link}"']
    if model.node_count > 1:
        arguments.append(f"nagq={model.node_count}")
    return _call(model, function, model.frame.spec.formula.text, arguments)


def _for_overdispersion_within_groups(model: Model) -> str:
    """Theta or an effect for each row. A model that has either can only be looked at more closely."""
    if model.parameters.shape is not None or has_row_effect(model):
        return LOOK_AT_VARIANCE
    if not _is_plain(model):
        return 'fit.update(dist="negbin")'
    return _with_estimated_theta(model, "glmer_nb") or _with_row_effect(model)


def _is_plain(model: Model) -> bool:
    """Whether the response is neither truncated nor inflated."""
    return model.distribution is None or model.distribution == model.distribution.count


def _with_row_effect(model: Model) -> str:
    """The rows' numbers go in `env`, which serves any kind of data and leaves it as it is."""
    table = model.frame.in_memory("A mixed model").selection.table
    name = "row"
    while name in table or name in model.frame.spec.env:
        name += "_"
    arguments = [_quoted(f". ~ . + (1 | {name})"), f"env={{{_quoted(name)}: range({table.rows})}}"]
    if model.random_effects and model.random_effects.parameter_count == 1:
        arguments.append("nagq=1")  # the fit may have used quadrature, which takes a single effect
    return f"fit.update({', '.join(arguments)})"


def with_estimated_dispersion(model: Model) -> str:
    """The errors at the dispersion of the observations, or robust ones where the model has no such scale."""
    if model.random_effects:
        return LOOK_AT_VARIANCE
    if not model.objective_is_deviance:
        return ROBUST_ERRORS
    if model.df.is_frequency_table:
        # A quasi family would divide by the rows of the frequency table, not by its observations.
        return f"fit.summary(dispersion={format_number(pearson_dispersion(model), 4)})"
    family = model.family
    default_link = "logit" if family.is_proportion else "log"
    if family.link.name == default_link:
        return f'fit.update(family="quasi{family.name}")'
    _, _, link_argument = family.call.removesuffix(")").partition("link = ")  # as in poisson(link = "sqrt")
    return f"fit.update(family=quasi{family.name}({link_argument}))"


def for_excess_zeros(model: Model, is_overdispersed: bool) -> str:
    """A two-part model where one can keep the model's mean, and otherwise a look at the counts."""
    if not (model.glm or (model.random_effects and _is_plain(model))):
        return "fit.count_table()"
    if model.family.link.name != "log" or model.absorbed or not _can_be_written_out(model):
        return "fit.count_table()" if model.distribution else ROBUST_ERRORS
    is_poisson = model.distribution is not None and model.distribution.name == "poisson"
    arguments = [] if is_poisson and not is_overdispersed else ['dist="negbin"']
    if model.random_effects:
        # An effect for each row does the work of theta.
        formula = f"{model.frame.spec.formula.text} | 1"
        return _call(model, "zeroinfl", formula, [] if has_row_effect(model) else arguments)
    return _call(model, "hurdle", _hurdle_formula(model), arguments)


def with_terms(change: str) -> str:
    """`change` is a formula such as ". ~ . + I(x^2)"."""
    return f"fit.update({_quoted(change)})"


def _hurdle_formula(model: Model) -> str:
    """An offset of the log mean is no offset of the log odds, so the zero part takes it as a term."""
    spec = model.frame.spec
    (part,) = spec.formula.parts
    offsets = list(part.offsets)
    if "offset" in spec.extras:
        offsets.append(spec.extras["offset"])
    if not offsets:
        return spec.formula.text
    terms = [term.label for term in model.parameters.terms if term.key]
    for offset in offsets:
        terms.append(f"I({inside_offset(offset).label})")
    return f"{spec.formula.text} | {' + '.join(terms)}"


def _can_be_written_out(model: Model) -> bool:
    """Whether another function can take the model: its response is the count itself, and its arguments are text."""
    frame = model.frame
    spec = frame.spec
    has_named_contrasts = all(contrast == Contrast(contrast.scheme) for contrast in spec.contrasts.values())
    has_arrays = bool(spec.env) or bool(spec.errors and spec.errors.has_values)
    return frame.weight_meaning is WeightMeaning.FREQUENCIES and has_named_contrasts and not has_arrays


def _call(model: Model, function: str, formula: str, new_arguments: list[str]) -> str:
    """The text of a call to another fitting function, with the model's weights, subset, contrasts and so on."""
    spec = model.frame.spec
    arguments = [_quoted(formula), "data", *new_arguments]
    for name, expression in spec.extras.items():
        arguments.append(f"{name}={_quoted(expression.label)}")
    if spec.absorb:
        arguments.append(f"absorb={_quoted(spec.absorb.written.label)}")
    if spec.contrasts:
        contrasts = {name: f"contr.{contrast.scheme}" for name, contrast in spec.contrasts.items()}
        arguments.append(f"contrasts={_quoted(contrasts)}")
    if spec.na_action != "omit":
        arguments.append(f"na_action={_quoted(spec.na_action)}")
    if spec.errors:
        arguments += [f"{name}={label}" for name, label in spec.errors.labels.items()]
    return f"{function}({', '.join(arguments)})"


def _quoted(value: str | dict[str, str]) -> str:
    return json.dumps(value, ensure_ascii=False)
