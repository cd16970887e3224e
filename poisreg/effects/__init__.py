"""What a fit says of its predictors, in the units of the response.

| Method                 | Computes                                                   | Start reading at |
|------------------------|------------------------------------------------------------|------------------|
| `emmeans()`            | the mean at each level, averaged over the other factors    | means.py         |
| `standardized_rates()` | the rate at each level, averaged over a population's rows  | rates.py         |
| `.pairs()`             | the ratios or differences of either                        | pairs.py         |
| `plot_effect()`        | marginal means along the range of one predictor            | curves.py        |
| `slopes()`             | the change in the mean, averaged over the rows of the data | slopes.py        |
| `explain()`            | the effect of each term, in a sentence                     | sentences.py     |
| `rate_ratios()`        | what each coefficient is relative to                       | comparisons.py   |

The first five evaluate the formula at new values of the data's columns (grid.py), so that x moves log(x), I(x^2) and
x:g together. Their standard errors come from the delta method (uncertainty.py).

Rates and slopes are sums of the rows' means (expected.py), whose gradients are sparse rows (sums.py). To get them at
every level of a large factor in a few passes, setting_sums.py pools the rows (pools.py) and interpolates between the
levels (interpolation.py). A first reading can skip these three: they give what a pass for each level would.
"""
