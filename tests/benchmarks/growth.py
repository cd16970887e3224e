"""Every verb of every model class, at one size. As a program it prints their CPU times as JSON."""

import json
import signal
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import numpy as np
from threadpoolctl import threadpool_limits

import poisreg

from .storage import as_frame
from .workloads import Workload, simulate

BASE = Workload("base", 20_000, 3, (1_000, 4))
# With ten times the levels come ten times the rows, as when a panel grows. Work that is linear in both takes ten times.
SIZES = {
    "base": BASE,
    "rows": replace(BASE, rows=10 * BASE.rows),
    "levels": replace(BASE, rows=10 * BASE.rows, levels=(10 * BASE.levels[0], 4)),
    "terms": replace(BASE, numeric_count=10 * BASE.numeric_count),
}
WARM_UP = replace(BASE, rows=400, levels=(8, 4))
MOST_SECONDS = 240  # the slowest job is a search among maxima for each of 70 coefficients

ONE_THREAD = poisreg.Control(threads=1)


@dataclass(frozen=True)
class ModelClass:
    function: Callable
    response: str
    large_factor: str = " + f1"  # how it enters the formula

    def fit(self, workload, frame):
        formula = "y ~ " + " + ".join([*workload.numeric, "f2"]) + self.large_factor
        return self.function(formula, frame, control=ONE_THREAD)

    def frame(self, workload):
        frame = as_frame(simulate(replace(workload, response=self.response)), workload)
        sites = workload.levels[0] // 2  # they cross the large factor
        return frame.assign(site=np.arange(len(frame)) % sites)


MODEL_CLASSES = {
    "poisson": ModelClass(partial(poisreg.glm, family="poisson"), "poisson"),
    "sparse": ModelClass(partial(poisreg.glm, family="poisson"), "sparse"),
    "quasipoisson": ModelClass(partial(poisreg.glm, family="quasipoisson"), "negbin"),
    "logistic": ModelClass(partial(poisreg.glm, family="binomial"), "binomial"),
    "lm": ModelClass(poisreg.lm, "poisson"),
    "glm_nb": ModelClass(poisreg.glm_nb, "negbin"),
    "zeroinfl": ModelClass(poisreg.zeroinfl, "inflated", " + f1 | x1"),
    "zeroinfl-both": ModelClass(poisreg.zeroinfl, "inflated"),
    "hurdle": ModelClass(poisreg.hurdle, "inflated"),
    "zerotrunc": ModelClass(partial(poisreg.zerotrunc, subset="y > 0"), "inflated"),
    "absorbed": ModelClass(partial(poisreg.glm, family="poisson", absorb="f1 + site"), "poisson", ""),
    "glmer": ModelClass(partial(poisreg.glmer, family="poisson"), "poisson", " + (1 | f1)"),
    "glmer_nb": ModelClass(poisreg.glmer_nb, "negbin", " + (1 | f1)"),
    "lmer": ModelClass(poisreg.lmer, "poisson", " + (1 | f1)"),
    "mixed-zeroinfl": ModelClass(poisreg.zeroinfl, "inflated", " + (1 | f1) | x1"),
}


def printed(name, *arguments, **options):
    """The text is part of the job, and some results are only computed for it."""
    return lambda fit, frame: repr(getattr(fit, name)(*arguments, **options))


def drawn(name, *arguments):
    def draw(fit, frame):
        getattr(fit, name)(*arguments)
        plt.gcf().savefig(BytesIO(), format="raw")
        plt.close("all")

    return draw


def saved_and_loaded(fit, frame):
    with TemporaryDirectory() as folder:
        fit.save(Path(folder, "model.json"))
        poisreg.load(Path(folder, "model.json")).predict(frame)


def against_smaller(function):
    return lambda fit, frame: repr(function(fit.update(". ~ . - x1"), fit))


PLAIN_VERBS = (
    "summary glance tidy to_html to_latex to_markdown augment residuals simulate check explain slopes confint "
    "rate_ratios anova drop1 hatvalues cooks_distance rstandard rstudent dffits vif count_table dispersion_test "
    "gof_test zero_test ranef varcorr absorbed"
)
PLAIN_PLOTS = (
    "plot plot_qq plot_acf plot_tukey_anscombe plot_calibration plot_mean_variance plot_rootogram plot_coef plot_ranef"
)
VERBS = {
    **{name: printed(name) for name in PLAIN_VERBS.split()},
    **{name: drawn(name) for name in PLAIN_PLOTS.split()},
    "plot_effect(x1)": drawn("plot_effect", "x1"),
    "plot_effect(f1)": drawn("plot_effect", "f1"),
    "plot_profile(x1)": drawn("plot_profile", 1),
    "summary(HC1)": printed("summary", vcov="HC1"),
    "summary(HC3)": printed("summary", vcov="HC3"),
    "summary(cluster)": printed("summary", cluster="site"),
    "anova(Wald)": printed("anova", type=2, test="Wald"),
    "add1": printed("add1", "~ . + x1:x2"),
    "step": printed("step", trace=False),
    "residuals(quantile)": printed("residuals", "quantile", seed=0),
    "emmeans(f1)": printed("emmeans", "f1"),
    "emmeans(f2)": printed("emmeans", "f2"),
    "pairs(f1, reference)": lambda fit, frame: repr(fit.emmeans("f1").pairs(reference=frame.f1.iloc[0])),
    "slopes(x1, by=f1)": printed("slopes", "x1", by="f1"),
    "standardized_rates(f1)": printed("standardized_rates", "f1"),
    "standardized_rates(f2)": printed("standardized_rates", "f2"),
    "predict": lambda fit, frame: fit.predict(frame, type="response", se_fit=True),
    "evaluate": lambda fit, frame: fit.evaluate(frame),
    "linear_hypothesis": lambda fit, frame: fit.linear_hypothesis(np.eye(1, len(fit.coef), 1)),
    "score": lambda fit, frame: (fit.score(fit.coef.clip(-30, 30)), fit.loglik_at(fit.coef.clip(-30, 30))),
    "save and load": saved_and_loaded,
    "lr_test": against_smaller(poisreg.lr_test),
    "wald_test": against_smaller(poisreg.wald_test),
    "score_test": against_smaller(poisreg.score_test),
    "compare": against_smaller(poisreg.compare),
    "vcov": lambda fit, frame: fit.vcov(),
    "dfbetas": lambda fit, frame: fit.dfbetas(),
    "model_matrix": lambda fit, frame: fit.model_matrix(),
}


class TooSlow(BaseException):
    """No `except Exception` in the verb can swallow it."""


def interrupt(signal_number, stack):
    raise TooSlow


def outcome(call):
    """Its CPU time, or why it has none."""
    signal.setitimer(signal.ITIMER_REAL, MOST_SECONDS)
    start = time.process_time()
    try:
        call()
    except TooSlow:
        return {"status": f"timed out: over {MOST_SECONDS} s"}
    except (poisreg.PoisregError, AttributeError) as error:  # the latter if the class has no such verb
        return {"status": f"refused: {error}"}
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    return {"status": "ok", "seconds": time.process_time() - start}


def outcomes(model_class, workload, verbs):
    """Of the fit and of each verb. They share the fit, so what it keeps for later is paid for by the first of them."""
    frame = model_class.frame(workload)
    fits = []
    by_verb = {"fit": outcome(lambda: fits.append(model_class.fit(workload, frame)))}
    for fit in fits:
        by_verb |= {verb: outcome(partial(VERBS[verb], fit, frame)) for verb in verbs}
    return by_verb


def main():
    model_name, size, *verbs = sys.argv[1:]
    plt.switch_backend("agg")
    warnings.simplefilter("ignore")
    threadpool_limits(1)  # idle threads spin, which would count as CPU time
    signal.signal(signal.SIGALRM, interrupt)
    outcomes(MODEL_CLASSES[model_name], WARM_UP, verbs)
    print(json.dumps(outcomes(MODEL_CLASSES[model_name], SIZES[size], verbs)))


if __name__ == "__main__":
    main()
