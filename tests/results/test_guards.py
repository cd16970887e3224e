"""What holds at the edge of every public call: its signature, its refusals, and its docstring."""

import inspect

import numpy as np
import pytest
from simulated import counts

import poisreg as pr
from poisreg.results.guards import guarded

DATA = counts()
FIT = pr.glm("y ~ x + g", DATA, "poisson")

FUNCTIONS = [pr.glm, pr.lm, pr.glm_nb, pr.zeroinfl, pr.hurdle, pr.zerotrunc, pr.model_matrix]
FUNCTIONS += [pr.anova, pr.lr_test, pr.wald_test, pr.score_test, pr.vuong_test, pr.compare]
MEMBERS = {
    member.fget if isinstance(member, property) else member
    for fit_class in (pr.GlmFit, pr.LinearFit, pr.TwoPartFit)
    for name, member in inspect.getmembers(fit_class)
    if not name.startswith(("_", "to_"))
}
PUBLIC = sorted([*FUNCTIONS, *MEMBERS], key=lambda function: function.__qualname__)


@pytest.mark.parametrize("function", PUBLIC, ids=lambda function: function.__qualname__)
def test_whatever_is_public_is_guarded_and_documented(function):
    with pytest.raises(pr.ArgumentError):
        function(no_such_keyword=1)
    assert ">>>" in function.__doc__
    documented = function.__doc__.partition("Args:")[2].partition("Returns:")[0]
    for name in inspect.signature(function).parameters:
        assert name == "self" or f"{name}:" in documented or f"{name}," in documented, name


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: FIT.summary(clusters="site"), r"summary\(\) has no argument clusters. Did you mean 'cluster'"),
        (lambda: FIT.update(weight="w"), "no argument weight. Did you mean 'weights'"),
        (lambda: pr.compare(FIT, vcv="HC0"), "Did you mean 'vcov'"),
        (lambda: pr.lm("y ~ x", DATA, family="poisson"), r"It belongs to glm\(\)"),
        (lambda: pr.glm("y ~ x", DATA, "poisson", link="sqrt"), "takes it in the family"),
        (lambda: pr.glm("y ~ x", DATA, "poisson", na_action=None), "na_action must be"),
        (lambda: FIT.confint("x", parm="g"), r"^confint\(\) got multiple values"),
        (lambda: FIT.update(". ~ .", DATA), r"^update\(\) takes"),
        (lambda: FIT.tidy("HC0"), "conf_int must be True or False"),
        (lambda: FIT.step(trace="no"), "trace must be True or False"),
        (lambda: FIT.dispersion_test(adjust="no"), "adjust must be True or False"),
        (lambda: FIT.plot_coef(exponentiate="no"), "exponentiate must be True or False"),
    ],
)
def test_a_wrong_argument_is_named(call, message):
    with pytest.raises(pr.ArgumentError, match=message):
        call()


def test_a_type_error_from_inside_is_not_blamed_on_the_caller():
    with pytest.raises(TypeError) as caught:
        guarded(lambda value: value + 1)("text")
    assert not isinstance(caught.value, pr.ArgumentError)


def test_numpy_stays_silent_inside_and_keeps_its_settings_outside():
    with np.errstate(all="raise"):
        assert guarded(lambda value: np.log(value))(0.0) == -np.inf
        assert np.geterr()["divide"] == "raise"


@pytest.mark.parametrize("name", ["coef", "_model", "anything"])
def test_a_fit_cannot_be_changed(name):
    with pytest.raises(AttributeError, match="cannot be changed"):
        setattr(FIT, name, 1)
