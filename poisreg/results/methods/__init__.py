"""The longer methods of `Fit`, by topic. Each is a function of the fit, which `Fit` lists as a member."""
