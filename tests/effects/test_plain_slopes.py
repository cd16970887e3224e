"""The slopes of numbers that enter as they are, against those of the same numbers written as I(x + 0)."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import poisreg as pr

ROWS = 600


def simulated():
    random = np.random.default_rng(8)
    x = random.normal(size=ROWS)
    age = random.integers(20, 80, ROWS)
    t = random.uniform(1, 3, ROWS)
    y = random.poisson(t * np.exp(0.3 * x + 0.01 * age) * random.gamma(3, 1 / 3, ROWS)) * (random.random(ROWS) < 0.7)
    g = random.choice(["a", "b"], ROWS)
    return pd.DataFrame({"x": x, "my age": age, "t": t, "y": y, "g": g, "w": random.integers(1, 4, ROWS)})


DATA = simulated()
LIMITS = DATA.assign(site=np.where((DATA.y == 0) & (DATA.w == 1), "empty", DATA.g))
FITS = {
    "poisson": lambda x, age: pr.glm(f"y ~ {x} + {age} + g", DATA, "poisson", weights="w", exposure="t"),
    "probit": lambda x, age: pr.glm(f"I(y > 2) ~ 0 + g + {x} + {age}", DATA, pr.binomial("probit")),
    "linear": lambda x, age: pr.lm(f"y ~ {x} + {age} + g", DATA),
    "negbin": lambda x, age: pr.glm_nb(f"y ~ {x} + {age} + g + offset(log(t))", DATA),
    "zeroinfl": lambda x, age: pr.zeroinfl(f"y ~ {x} + {age} + g | {x}", DATA, dist="negbin", exposure="t"),
    "hurdle": lambda x, age: pr.hurdle(f"y ~ {x} + g | {x} + {age}", DATA, dist="negbin", weights="w"),
    "level of zeros": lambda x, age: pr.glm(f"I(y > 0) ~ {x} + {age} + site", LIMITS, "binomial"),
    "hurdle with a level of zeros": lambda x, age: pr.hurdle(f"y ~ {x} + {age} + site", LIMITS),
    "zeroinfl with a level of zeros": lambda x, age: pr.zeroinfl(f"y ~ {x} + {age} + site", LIMITS),
    "aliased number": lambda x, age: pr.glm(f"y ~ {x} + t + {age} + g", DATA.assign(t=2 * DATA.x), "poisson"),
    "infinite slope": lambda x, age: pr.glm(f"y ~ {x} + {age} + g", DATA.assign(x=DATA.t * (DATA.y == 0)), "poisson"),
}


@pytest.mark.filterwarnings("ignore::poisreg.PoisregWarning")
@pytest.mark.parametrize("by", [None, "g"])
@pytest.mark.parametrize("kind", FITS)
def test_they_are_those_of_an_expression(kind, by):
    plain = FITS[kind]("x", "`my age`").slopes(["x", "my age"], by=by)
    written_out = FITS[kind]("I(x + 0)", "I(`my age` + 0)").slopes(["x", "my age"], by=by)
    assert_allclose(plain.estimate, written_out.estimate, rtol=1e-7)
    assert_allclose(plain.std_error, written_out.std_error, rtol=1e-6)
