"""The keywords of other packages. A pointer that names `keyword=` is given only by a function that takes it."""

from poisreg.habits.spelling import Pointers

_CHOICES = {
    "cov_type robust se.type vcov. covariance": 'Robust errors are chosen by vcov=, as in vcov="HC1".',
    "cov_kwds groups cluster_by": 'Clustered errors are chosen by cluster=, as in cluster="firm".',
    "scale phi": 'Write dispersion="pearson", or give it a number.',
    "alpha": "Write level=0.95, which is 1 - alpha.",
    "conf.level ci_level": "Write level=0.95.",
    "random_state rng": "Write seed=1.",
    "variables specs term effect": "Write terms=.",
    "exog new_data data": "New rows are newdata=.",
    "se": "Write se_fit=True.",
    "which linear": 'Write type="link" or type="response".',
    "typ": "Write type=2.",
    "eform exp exponentiate_coef": "Write exponentiate=True.",
    "maxlags maxlag": "Write lag=.",
    "lag.max nlags": "Write lags=.",
    "missing": 'Write na_action="omit" or "fail".',
    "start_params etastart mustart init.theta": "Only the coefficients take a start, as start=.",
    "var_weights weight_column": "Write weights=.",
    "freq_weights fweights": "Frequencies are weights= too. As in R, they add no residual degrees of freedom.",
    "maxit maxiter max_iter epsilon tol trace disp": "That is set by control=, as in control=Control(maxit=50).",
    "exposure offset": "Each row's exposure or offset is read from its column in newdata=, so put it there.",
    "ziformula exog_infl zero": 'The zero part follows a bar in the formula, as in "y ~ x | z".',
    "inflation zero.dist": "The zero part is binomial, and its link is link=.",
    "fixef fe fixed_effects": 'Large factors are absorb=, as in absorb="firm + year".',
    "absorb": "It belongs to glm(), lm() and glm_nb(). Here the factors go in the formula.",
    "re.form": 'Write random="zero" for a typical group.',
    "allow.new.levels": 'For a group that the fit has not seen, write random="zero" or random="average".',
    "mode": 'Write part="count" or part="zero".',
    "ref": "Write reference=.",
    "link.power": "The link is link=, by its name or its power.",
    "p power": "Write var_power=.",
    "family": "It belongs to glm().",
    "dist": "It belongs to zeroinfl(), hurdle() and zerotrunc(); for a negative binomial GLM use glm_nb().",
    "link": 'It belongs to glm_nb(), zeroinfl() and hurdle(); glm() takes it in the family, as in poisson("sqrt").',
}

# For a function to which the first pointer of a keyword does not apply.
_SECOND_CHOICES = {
    "alpha": "Write theta=, which is 1 / alpha.",
    "maxiter max_iter": "Write maxit=.",
    "tol": "Write epsilon=.",
    "offset exposure": 'Give the exposure in at=, as in at={"t": 100}.',
}

IN_ANY_FUNCTION = (Pointers(_CHOICES), Pointers(_SECOND_CHOICES))

BY_FUNCTION = {
    "vcov": Pointers({"type vcov cov_type": 'The kind of errors comes first, as in vcov("HC3").'}),
    "emmeans": Pointers({"type": "Means are always on the scale of the response."}),
    "newey_west": Pointers(
        {"prewhite adjust kernel": "It has Bartlett's weights, with no prewhitening or adjustment."}
    ),
    "lmer": Pointers({"family": "It belongs to glmer()."}),
    "glmer": Pointers({"dist": "For the negative binomial use glmer_nb()."}),
    "glmer_nb": Pointers({"theta family": "To fix theta, use glmer() with negative_binomial(theta)."}),
    "glm_nb": Pointers({"theta alpha": "To fix theta, which is 1 / alpha, use glm() with negative_binomial(theta)."}),
}
