"""The two sides of each cliff."""

import warnings

import poisreg

from ..cliffs import CLIFFS
from . import Trial


def side(frame, workload, name, is_baseline):
    warnings.simplefilter("ignore", poisreg.PoisregWarning)  # of separation, which sparse counts bring
    cliff = CLIFFS[name]
    if is_baseline:
        return Trial(lambda: frame, cliff.baseline, lambda _: {})
    # A new fit for each repeat, since a fit remembers what it has computed.
    return Trial(lambda: cliff.baseline(frame), lambda plain: cliff.call(frame, plain), lambda _: {})
