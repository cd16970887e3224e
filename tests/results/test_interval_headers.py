"""The headers of `confint`, as R writes them."""

import pytest

from poisreg import datasets, lm

IN_R = {
    0.5: ["25 %", "75 %"],
    0.6827: ["15.9 %", "84.1 %"],
    0.9: ["5 %", "95 %"],
    0.95: ["2.5 %", "97.5 %"],
    0.9973: ["0.135 %", "99.865 %"],
    0.999999: ["0.00005 %", "99.99995 %"],
}


@pytest.mark.parametrize("level", IN_R)
def test_the_headers_are_those_of_r(level):
    assert lm("Wt ~ W", datasets.load("crabs")).confint(level=level).columns.tolist() == IN_R[level]
