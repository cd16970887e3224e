"""What a fit says of its predictors: marginal means, their comparisons, average slopes and effect curves."""
