"""What users touch: fits, their summaries and their tables.

    Fit                    fit.py          what every model has
    ├── RegressionFit      regression.py   deviance, influence and the choice of terms
    │   ├── LinearFit      linear.py       from lm()
    │   └── GlmFit         glm.py          from glm() and glm_nb(); it is a CountFit too
    └── CountFit           counts.py       rate ratios, and the checks of counts
        └── TwoPartFit     two_part.py     from zeroinfl(), hurdle() and zerotrunc()

These classes are mostly documentation. A method hands its model to inference/, effects/ or diagnostics/, directly or
through one of the other files here, which label the numbers that come back.
"""
