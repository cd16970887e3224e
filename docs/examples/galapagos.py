"""Plant species on the Galapagos Islands: a Poisson fit, what is wrong with it, and a better model."""

import poisreg as pr

gala = pr.datasets.load("gala")
formula = "Species ~ log(Area) + log(Elevation) + log(Nearest) + I(log(Scruz + 0.4)) + log(Adjacent)"

poisson = pr.glm(formula, gala, family="poisson")
print(poisson.summary())
print(poisson.gof_test(), end="\n\n")

# The counts vary far more than a Poisson model allows, so give the variance a parameter of its own.
negative_binomial = pr.glm_nb(formula, gala)
print(pr.compare(poisson, negative_binomial))

poisson.plot_tukey_anscombe().figure.savefig("galapagos.png", dpi=150)
print("\nThe Poisson fit's residuals are plotted in galapagos.png.")
