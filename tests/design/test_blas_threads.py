"""However fits overlap or end, BLAS has as many threads afterwards as before.

Each scenario has a process of its own, since the limit and the thread that may change it are process-wide.
"""

import os
import subprocess
import sys

PRELUDE = """
import threading
import numpy as np
from threadpoolctl import ThreadpoolController
from poisreg import glm
from poisreg.design.threads import in_order, single_threaded_blas

def blas_threads():
    return [library["num_threads"] for library in ThreadpoolController().select(user_api="blas").info()]

before = blas_threads()
"""


def run(scenario):
    script = f"{PRELUDE}{scenario}\nassert blas_threads() == before, (before, blas_threads())"
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"OPENBLAS_NUM_THREADS": "2"}, check=True)


def test_a_fit_that_outlasts_one_that_started_before_it():
    run("""
has_started, may_end = threading.Event(), threading.Event()

def later_fit():
    with single_threaded_blas():
        has_started.set()
        may_end.wait()

thread = threading.Thread(target=later_fit)
with single_threaded_blas():
    assert set(blas_threads()) <= {1}
    thread.start()
    has_started.wait()
may_end.set()
thread.join()
""")


def test_fits_on_a_pool_of_threads():
    run("""
from concurrent.futures import ThreadPoolExecutor

def fit(rows):
    return glm("y ~ x", {"y": np.arange(rows) % 5, "x": np.arange(rows) % 7}, "poisson").std_errors

with ThreadPoolExecutor(3) as pool:
    list(pool.map(fit, [100_000, 400_000, 200_000] * 2))
""")


def test_a_pass_that_fails_or_is_abandoned():
    run("""
try:
    list(in_order(lambda number: 1 / number, [1, 0, 2], 2))
except ZeroDivisionError as error:
    kept = error
for _ in in_order(abs, [1, 2, 3], 2):
    break
""")


def test_one_block_of_middling_size_and_the_methods_of_its_fit():
    run("""
from poisreg.engine import normal_equations
from poisreg.inference.factored import FactoredMatrix

seen = []

def watch(owner, name):
    function = getattr(owner, name)
    setattr(owner, name, lambda *arguments: seen.extend(blas_threads()) or function(*arguments))

watch(normal_equations, "invert")
watch(FactoredMatrix, "among")
rows = np.arange(5000)
glm("y ~ x + factor(g)", {"y": rows % 5, "x": rows % 7, "g": rows % 31}, "poisson").vcov()
assert set(seen) <= {1}
""")


def test_the_errors_that_are_chosen_with_a_fit():
    run("""
from poisreg.inference.estimating import Meat

seen = []
sandwich = Meat.sandwich
Meat.sandwich = lambda meat, inverse: seen.extend(blas_threads()) or sandwich(meat, inverse)

rows = np.arange(20_000)
glm("y ~ x", {"y": rows % 5, "x": rows % 7, "g": rows % 31}, "poisson", cluster="g")
assert set(seen) <= {1}
""")


def test_crossed_groups_on_few_rows():
    run("""
from poisreg import glmer
from poisreg.engine.laplace.cholesky import Cholesky

seen = []
invert = Cholesky.inverse_on_pattern
Cholesky.inverse_on_pattern = lambda cholesky: seen.extend(blas_threads()) or invert(cholesky)

rows = np.arange(300)
glmer("y ~ (1 | g) + (1 | h)", {"y": rows % 7 + rows % 11, "g": rows % 7, "h": rows % 11}, "poisson")
assert set(seen) <= {1}
""")
