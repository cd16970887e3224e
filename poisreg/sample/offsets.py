"""Points out an offset that looks like an exposure whose log was forgotten."""

import re

import numpy as np

from poisreg.design.block import Block
from poisreg.design.source import Largest
from poisreg.errors import warn
from poisreg.formula.syntax import Call, Name
from poisreg.sample.sample import Sample

_NAMED_AS_LOG = re.compile(r"log|ln|^l[^aeiou]|^off|^o$", re.IGNORECASE)
_IMPLAUSIBLE_LOG = 25.0  # an exposure of 7e10
_DECISIVE_GAIN = 10.0  # in log-likelihood


def warn_of_forgotten_log(sample: Sample) -> None:
    recipe = sample.recipe
    nodes = recipe.offsets[0]
    if isinstance(exposure := recipe.extras.get("exposure"), Call) and exposure.function in ("log", "np.log"):
        warn(f"exposure= takes the log itself, so {exposure.label} is logged twice. Pass it as offset= instead.")
    if len(nodes) != 1 or not recipe.family or recipe.family.link.name != "log":
        return
    node = nodes[0].children[0] if isinstance(nodes[0], Call) and nodes[0].function == "offset" else nodes[0]
    if any("log" in function for function in node.calls()):
        return

    def visit(block: Block) -> list[object]:
        offset = np.asarray(block.offsets[0])
        events, sizes = block.weighted(block.y), np.exp(offset)
        return [
            *(Largest(offset.max()), Largest(-offset.min()), np.count_nonzero(offset % 1)),
            np.count_nonzero(~(np.abs(np.round(sizes, 2) - sizes) < 1e-14 * sizes) | (offset > _IMPLAUSIBLE_LOG)),
            *(events.sum(), events @ (np.log(offset) - offset)),
            *(block.weighted(sizes).sum(), block.weighted(offset).sum()),
        ]

    high, minus_low, fractions, unround, events, gain, exp_total, total = sample.source.reduce(visit)
    low = -minus_low
    # An offset whose exponentials are round numbers is their log.
    if low < 0 or low == high or not unround:
        return
    # Whole numbers, or shares of a year, are exposures. So is a column whose log fits far better.
    is_column = isinstance(node, Name) and not node.name.startswith("(") and not _NAMED_AS_LOG.search(node.name)
    fits_better = is_column and gain + events * np.log(exp_total / total) > _DECISIVE_GAIN
    if high > _IMPLAUSIBLE_LOG or (not fractions and high > 2) or (high == 1 and low > 0) or fits_better:
        warn(
            f"The offset {node.label} runs from {low:.4g} to {high:.4g}, like an exposure rather than its log. "
            "An offset is added on the log scale: write offset(log(...)), or pass it as exposure=."
        )
