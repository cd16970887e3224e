"""The profiles of the levels of a large factor that have few events, for many levels at once.

Such a profile is far from a parabola, so it takes refits. But holding one level's coefficient moves only two sets of
rows by much: its own and the reference level's. So each refit is a small one on those rows, of the shared coefficients
and any others that the level has, with a series for all other levels (engine/level_series.py). Where that is not exact
enough, a step or two on all rows follow (all_rows.py). What is still in doubt is NaN here, and profile.py refits.

A "height" is half the rise in the deviance. A coefficient's "ends" are those of its interval. A separated row's
"limit" is the mean that infinite estimates give it, such as 0 in a level that has only zeros.
"""
