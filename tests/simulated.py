"""One seeded frame of overdispersed counts with excess zeros, for tests that need no recorded answer."""

import numpy as np
import pandas as pd


def counts(rows: int = 240) -> pd.DataFrame:
    random = np.random.default_rng(1)
    data = pd.DataFrame(
        {
            "x": random.uniform(1, 5, rows),
            "z": random.normal(size=rows),
            "g": random.choice(list("abc"), rows),
            "h": random.choice(list("uv"), rows),
            "t": random.uniform(0.5, 3, rows),
            "w": random.integers(1, 4, rows),
            "dose": random.choice([10, 25], rows),
            "site": random.integers(0, 30, rows),
        }
    )
    mean = data.t * np.exp(0.25 * data.x + 0.3 * (data.g == "b"))
    data["y"] = random.negative_binomial(2, 2 / (2 + mean)) * (random.random(rows) > 0.25)
    return data.assign(positive=data.y + 1, misses=random.integers(1, 5, rows), size=random.gamma(3, mean / 3))
