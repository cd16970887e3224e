"""Every table and test says which errors it shows, in print and in each export."""

import io

import numpy as np
import pandas as pd
import pytest

import poisreg as pr

DATA = pr.datasets.load("warpbreaks").assign(loom=np.arange(54) % 9)
FITS = {
    "glm": pr.glm("breaks ~ wool + tension", DATA, "poisson"),
    "lm": pr.lm("breaks ~ wool + tension", DATA),
    "zerotrunc": pr.zerotrunc("breaks ~ wool + tension", DATA),
}
RESULTS = {
    "summary": lambda fit, **errors: fit.summary(**errors),
    "compare": lambda fit, **errors: pr.compare(fit, fit.update(". ~ wool"), **errors),
    "anova": lambda fit, **errors: fit.anova(**errors),
    "anova-2": lambda fit, **errors: fit.anova(type=2, **errors),
    "anova-several": lambda fit, **errors: pr.anova(fit.update(". ~ wool"), fit, **errors),
    "drop1": lambda fit, **errors: fit.drop1(**errors),
    "add1": lambda fit, **errors: fit.add1("~ .^2", **errors),
    "hypothesis": lambda fit, **errors: fit.linear_hypothesis("woolB", **errors),
    "wald_test": lambda fit, **errors: pr.wald_test(fit.update(". ~ wool"), fit, **errors),
    "score_test": lambda fit, **errors: pr.score_test(fit, fit.update(". ~ wool"), **errors),
    "lr_test": lambda fit, **errors: pr.lr_test(fit.update(". ~ wool"), fit, **errors),
}


def texts(result):
    return [str(result), result.to_markdown(), result.to_latex(), result.to_html()]


@pytest.mark.parametrize("kind", FITS)
@pytest.mark.parametrize(("errors", "words"), [({"cluster": "loom"}, "clustered by loom"), ({"vcov": "HC1"}, "HC1")])
def test_robust_errors_are_named(kind, errors, words):
    for name, result in RESULTS.items():
        if name != "lr_test" and (name != "add1" or kind != "zerotrunc"):
            assert all(words in text for text in texts(result(FITS[kind], **errors))), name


@pytest.mark.parametrize("kind", ["glm", "lm"])
@pytest.mark.parametrize("name", RESULTS)
def test_a_given_dispersion_is_named(kind, name):
    printed, *exports = texts(RESULTS[name](FITS[kind], dispersion=2.625))
    assert all("2.625" in text for text in exports)
    is_printed_as_in_r = name.startswith(("anova", "drop1", "add1"))
    assert is_printed_as_in_r or "2.625" in printed


def test_frames_show_their_errors_beneath_them():
    fit = FITS["glm"]
    for verb in (fit.tidy, fit.confint, fit.rate_ratios, fit.slopes):
        assert "clustered by loom" in repr(verb(cluster="loom"))
        assert "clustered by loom" in verb(cluster="loom").round(2)._repr_html_()
        assert type(verb()) is pd.DataFrame


@pytest.mark.parametrize("export", ["to_html", "to_markdown", "to_latex"])
@pytest.mark.parametrize("verb", ["tidy", "confint", "rate_ratios", "slopes"])
def test_exports_of_frames_name_their_errors(verb, export, tmp_path):
    frame = getattr(FITS["glm"], verb)(cluster="loom").round(2)
    text = getattr(frame, export)(index=False)
    assert text.startswith(getattr(pd.DataFrame(frame), export)(index=False).rstrip())
    assert "clustered by loom" in text.splitlines()[-1]

    buffer = io.StringIO()
    assert getattr(frame, export)(buffer, index=False) is None
    getattr(frame, export)(tmp_path / "table", index=False)
    assert buffer.getvalue() == (tmp_path / "table").read_text(encoding="utf-8") == text


def test_the_name_of_a_cluster_is_escaped_in_the_exports_of_a_frame():
    fit = pr.glm("breaks ~ wool", DATA.rename(columns={"loom": "loom_id"}), "poisson")
    frame = fit.confint(cluster="loom_id")
    assert r"loom\_id" in frame.to_latex()
    assert r"loom\_id" in frame.to_markdown()


def test_each_compared_fit_names_its_own_estimate_of_the_dispersion():
    text = RESULTS["compare"](FITS["glm"], dispersion="pearson").to_markdown()
    # sum(residuals(glm(breaks ~ wool + tension, poisson, warpbreaks), "pearson")^2) / 50
    assert "4.2615, from the Pearson residuals (Model 1)" in text
    assert "(Model 2)" in text


@pytest.mark.parametrize("name", RESULTS)
def test_the_models_own_errors_need_no_line(name):
    assert not any("Standard errors:" in text or "Dispersion:" in text for text in texts(RESULTS[name](FITS["glm"])))
