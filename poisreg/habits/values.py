"""The values that other packages give to an argument, and the functions that their formulas have."""

from poisreg.habits.spelling import Pointers

_NEGATIVE_BINOMIAL = "negbin nb nb2 nbinom nbinom2 negbinom negbinomial neg_binomial_2 negative.binomial glm.nb"
_NB1 = "nb1 nbinom1 negbin1"

_FAMILIES = {
    _NEGATIVE_BINOMIAL: (
        "For the negative binomial use glm_nb(), or with random effects glmer_nb(). For a known theta, write "
        "family=negative_binomial(theta)."
    ),
    _NB1: 'There is no NB1 family. family="quasipoisson" has its variance, and glm_nb() fits the NB2.',
    "geometric": "The geometric distribution is negative_binomial(1).",
    "normal": 'Write family="gaussian", or use lm().',
    "logistic logit bernoulli binary": 'Write family="binomial".',
    "probit": 'Write family=binomial("probit").',
    "lognormal": 'Use lm() with the log of the response, as in "log(y) ~ x".',
    "exponential": 'Write family=Gamma("log"), and summary(dispersion=1).',
    "zip ziP zinb zeroinfl zero_inflated zero_inflated_poisson zero_inflated_negbinomial": "Use zeroinfl().",
    "hurdle hurdle_poisson hurdle_negbinomial": "Use hurdle().",
    "truncated_poisson truncated_nbinom2 pospoisson posnegbinomial ztpoisson": "Use zerotrunc().",
    "tw": 'Write tweedie(var_power), as in tweedie(1.5, link="log"). The power is not estimated.',
    "multinomial categorical ordinal cumulative": "There is no model for a response with more than two categories.",
    "betabinomial": 'There is no beta-binomial family. family="quasibinomial" allows for overdispersion.',
    "beta betar beta_family": 'There is no beta family. family="quasibinomial" models the mean of a share.',
    "compois genpois": 'There is no such family. family="quasipoisson" allows for underdispersion too.',
}

_ERRORS = {
    "HAC NW NeweyWest vcovHAC kernHAC": 'For a series write vcov=newey_west(lag, order_by="time").',
    "cluster clustered CL vcovCL CR0 CR1 CRV1": 'For clustered errors name their column, as in cluster="firm".',
    "twoway": 'For two ways of clustering write cluster=["firm", "year"].',
    "CR2": 'The nearest is vcov="HC2" with cluster=, which is that of R\'s sandwich::vcovCL.',
    "CRV3 jackknife JK vcovJK": 'The jackknife of the clusters is vcov="CR3" with cluster=.',
    "robust hetero white sandwich HC": "HC0 is White's sandwich, and HC3 is the default of R's vcovHC.",
    "HC4 HC4m HC5": "That estimator is not built in, but vcov= takes any matrix.",
    "iid standard classical nonrobust const ols": 'The model\'s own errors are vcov="model".',
    "boot bootstrap": "There is no bootstrap. Give the covariance of your own refits as vcov=, as a matrix.",
}

BY_ARGUMENT = {
    "family": Pointers(_FAMILIES),
    "dist": Pointers({
        _NEGATIVE_BINOMIAL: 'Write dist="negbin".',
        _NB1: 'dist="negbin" is the NB2, with the variance mu + mu^2 / theta. There is no NB1.',
    }),
    "link": Pointers({
        "loglog": 'The log-log link is "cloglog" with successes and failures swapped, and the signs reversed.',
        "logc": 'That link is "log" with successes and failures swapped.',
        "logistic": 'That link is "logit".',
        "cauchy": 'That link is "cauchit".',
        "inverse_power reciprocal": 'That link is "inverse".',
        "inverse_squared": 'That link is "1/mu^2".',
    }),
    "vcov": Pointers(_ERRORS),
    "dispersion": Pointers({"X2": 'Write "pearson".', "dev": 'Write "deviance".'}),
    "test": Pointers({
        "chi chi2 chisquare": 'Write test="Chisq".',
        "score LM": 'The score test is test="Rao".',
        "Cp": "drop1() gives the AIC without each term.",
    }),
    "type": Pointers({
        "mean expected rate": 'The mean is type="response". It is a rate where the exposure is 1.',
        "linear lp xb eta": 'The linear predictor is type="link".',
        "raw": 'Write type="response".',
        "dunnsmyth randomized randomised": 'Write type="quantile".',
        "partial": 'Partial residuals are residuals("working") plus a column of predict(type="terms").',
    }),
    "interval": Pointers({"mean ci": 'Write interval="confidence".', "obs pi": 'Write interval="prediction".'}),
    "alternative": Pointers({"larger": 'Write "greater".', "smaller": 'Write "less".'}),
    "na_action": Pointers({"drop": 'Write "omit".', "raise": 'Write "fail".'}),
}  # fmt: skip

_SMOOTHS = "There are no penalised smooths. A natural spline, such as ns(x, 4), has a fixed flexibility."

FORMULA_FUNCTIONS = Pointers({
    "ln": "Did you mean 'log'?",
    "standardize": "Write scale().",
    "int": "Write as.integer().",
    "str": "Write as.character().",
    "cr rcs": "A natural cubic spline is ns(x, df).",
    "s te ti t2 lo pspline": _SMOOTHS,
    "i": "Write factor(g), or factor(g):x for a slope in each level.",
    "lag lead diff shift l f d cumsum": 'Make that column first, as in data.assign(before=data["y"].shift()).',
    "cluster": 'Give cluster="g" to the fitting function.',
    "strata": "Enter the strata as a factor.",
    "exposure": 'Give exposure="t" to the fitting function, or write offset(log(t)).',
    "Surv": 'For events in time, model their count with exposure="time".',
})  # fmt: skip
