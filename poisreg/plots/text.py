"""Users' words in a figure: never read as mathematics, short enough to fit, and in a font that has them."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import matplotlib
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.axis import Axis

_NAME_LENGTH = 30
_NOTE_LENGTH = 72
_CHARACTERS_ACROSS = 48  # of tick labels side by side
_MOST_TICKS = {"x": 24, "y": 45}


@cache
def _family_with(character: str) -> str | None:
    for font in font_manager.fontManager.ttflist:
        is_plain = font.style == "normal" and font.weight in (400, "normal") and "Last Resort" not in font.name
        try:
            if is_plain and font_manager.get_font(font.fname).get_char_index(ord(character)):
                return font.name
        except (OSError, RuntimeError):  # removed since matplotlib listed it, or not scalable
            continue
    return None


def as_text(words: str, most: int = _NAME_LENGTH, key: str = "text") -> dict[str, Any]:
    """Keywords for a Text, with the words under `key`. What no font has is spelt as in R, <U+5730>."""
    usual = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    families, letters = list(matplotlib.rcParams["font.family"]), []
    for letter in _shortened(" ".join(words.split()), most):
        if usual.get_char_index(ord(letter)):
            letters.append(letter)
        elif letter.isprintable() and (family := _family_with(letter)):
            letters.append(letter)
            families.append(family)
        else:
            letters.append(f"<U+{ord(letter):04X}>")
    shown = _shortened("".join(letters), most)
    return {key: shown, "fontfamily": list(dict.fromkeys(families)), "parse_math": False, "usetex": False}


def _shortened(words: str, most: int) -> str:
    # The middle goes, since the names of levels and coefficients often differ only at the end.
    return words if len(words) <= most else f"{words[: most // 2]}…{words[-(most // 2 - 1) :]}"


def set_titles(ax: Axes, title: str, x_label: str, y_label: str) -> None:
    ax.set_title(**as_text(title, 56, "label"))
    ax.set_xlabel(**as_text(x_label, 64, "xlabel"))
    ax.set_ylabel(**as_text(y_label, 56, "ylabel"))


def add_notes(ax: Axes, notes: Sequence[str]) -> None:
    """A line in brackets under the x axis's label for each note."""
    for note in notes:
        shown = as_text(f"({note})", _NOTE_LENGTH)
        label = ax.xaxis.label
        label.set_text(f"{label.get_text()}\n{shown['text']}")
        label.set_fontfamily(list(dict.fromkeys([*label.get_fontfamily(), *shown["fontfamily"]])))


def name_ticks(axis: Axis, names: Sequence[str], places: Any = None) -> None:
    """Names at 0, 1, 2 and so on, or at `places`. Of very many, evenly spaced ones are shown."""
    direction = getattr(axis, "axis_name", "x")
    step = max(-(-len(names) // _MOST_TICKS[direction]), 1)
    shown = [as_text(name) for name in names[::step]]
    texts = [each["text"] for each in shown]
    axis.set_ticks((np.arange(len(names)) if places is None else places)[::step], texts)
    is_crowded = direction == "x" and len(texts) * (max(map(len, texts), default=0) + 1) > _CHARACTERS_ACROSS
    for label, keywords in zip(axis.get_majorticklabels(), shown, strict=False):  # shared axes may hide theirs
        label.set(**keywords)
        if is_crowded:
            label.set(rotation=45 if len(texts) <= 12 else 65, horizontalalignment="right", rotation_mode="anchor")


def add_legend(ax: Axes, handles: Sequence[Any], names: Sequence[str], title: str = "", **options: Any) -> None:
    # matplotlib drops a label that starts with an underscore, so the names go in afterwards.
    legend = ax.legend(handles, ["name"] * len(names), title=title and "title", fontsize="small", **options)
    for label, name in zip(legend.get_texts(), names, strict=True):
        label.set(**as_text(name, 44))
    legend.get_title().set(**as_text(title))
