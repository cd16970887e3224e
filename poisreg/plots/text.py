"""Users' words in a figure: never read as mathematics, short enough to fit, and in a font that has them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any, TypedDict

import matplotlib
from matplotlib import font_manager, ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis

# How many characters fit in each place, in a figure of the default size.
_NAME_LENGTH = 30
_LEGEND_LENGTH = 44
_TITLE_LENGTH = 56
_X_LABEL_LENGTH = 64
_Y_LABEL_LENGTH = 56
_NOTE_LENGTH = 72
_TICK_CHARACTERS_ACROSS = 48  # of all the x axis's tick labels side by side; more are slanted

# How many tick labels fit without touching.
_MOST_GENTLY_SLANTED_TICKS = 12
_MOST_X_TICKS = 24


class TextProperties(TypedDict):
    """Keywords of matplotlib's `Text`."""

    text: str
    fontfamily: list[str]
    parse_math: bool
    usetex: bool


def plain_text(words: str, most_characters: int = _NAME_LENGTH) -> TextProperties:
    """The words on one line, with the fonts that they need. What no font has is spelt as in R: <U+5730>."""
    default_font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    families = list(matplotlib.rcParams["font.family"])
    one_line = " ".join(words.split())
    text = ""
    for character in _shortened(one_line, most_characters):
        if default_font.get_char_index(ord(character)):
            text += character
        elif family := _font_family_with(character):
            text += character
            families.append(family)
        else:
            text += f"<U+{ord(character):04X}>"
    text = _shortened(text, most_characters)  # spelling out may have lengthened it
    return TextProperties(text=text, fontfamily=_distinct(families), parse_math=False, usetex=False)


def set_titles(axes: Axes, title: str, x_label: str, y_label: str) -> None:
    axes.set_title("").set(**plain_text(title, _TITLE_LENGTH))
    axes.set_xlabel("").set(**plain_text(x_label, _X_LABEL_LENGTH))
    axes.set_ylabel("").set(**plain_text(y_label, _Y_LABEL_LENGTH))


def add_notes(axes: Axes, notes: Sequence[str]) -> None:
    """Add a line in brackets for each note, under the x axis's label."""
    label = axes.xaxis.label
    for note in notes:
        line = plain_text(f"({note})", _NOTE_LENGTH)
        label.set_text(f"{label.get_text()}\n{line['text']}")
        label.set_fontfamily(_distinct([*label.get_fontfamily(), *line["fontfamily"]]))


def name_ticks(axis: Axis, names: Sequence[str], positions: Sequence[float] | None = None) -> None:
    """Put names along the x axis at `positions`, by default 0, 1, 2 and so on. Of very many, some are shown."""
    if positions is None:
        positions = range(len(names))
    step = max(math.ceil(len(names) / _MOST_X_TICKS), 1)
    shown = [plain_text(name) for name in names[::step]]
    set_plain_ticks(axis, positions[::step], shown)

    longest = max((len(properties["text"]) for properties in shown), default=0)
    if len(shown) * (longest + 1) > _TICK_CHARACTERS_ACROSS:
        slant = 45 if len(shown) <= _MOST_GENTLY_SLANTED_TICKS else 65
        for label in axis.get_majorticklabels():
            label.set(rotation=slant, horizontalalignment="right", rotation_mode="anchor")


def set_plain_ticks(axis: Axis, positions: Sequence[float], labels: Sequence[TextProperties]) -> None:
    axis.set_ticks(positions)
    axis.set_major_formatter(_PlainNames(axis, dict(zip(positions, labels, strict=True))))


class _PlainNames(ticker.Formatter):
    """Names that stay text on every Axes that shares the axis, also on one that is added later.

    Shared axes have one formatter, but each has its own tick labels, which would read $1^$ as mathematics.
    So whenever any of them asks for the names, all their labels are told not to.
    """

    def __init__(self, axis: Axis, labels: Mapping[float, TextProperties]) -> None:
        self._named_axis = axis
        self._texts = {position: label["text"] for position, label in labels.items()}
        self._families = _distinct(family for label in labels.values() for family in label["fontfamily"])

    def __call__(self, x: float, pos: int | None = None) -> str:
        return self._texts.get(x, "")

    def format_ticks(self, values: list[float]) -> list[str]:
        for axis in self._sharing_axes():
            for tick in axis.get_major_ticks(len(values)):
                for label in (tick.label1, tick.label2):
                    label.set_parse_math(False)
                    label.set_usetex(False)
                    label.set_fontfamily(_distinct([*label.get_fontfamily(), *self._families]))
        return super().format_ticks(values)

    def _sharing_axes(self) -> list[Axis]:
        axes = self._named_axis.axes
        if isinstance(self._named_axis, XAxis):
            return [sibling.xaxis for sibling in axes.get_shared_x_axes().get_siblings(axes)]
        return [sibling.yaxis for sibling in axes.get_shared_y_axes().get_siblings(axes)]


def add_legend(axes: Axes, handles: Sequence[Artist], names: Sequence[str], title: str = "", **options: Any) -> None:
    """`options` go to matplotlib's `legend`."""
    # matplotlib drops a label that starts with an underscore, so the names go in afterwards.
    legend = axes.legend(handles, ["name"] * len(names), title=title, fontsize="small", **options)
    for label, name in zip(legend.get_texts(), names, strict=True):
        label.set(**plain_text(name, _LEGEND_LENGTH))
    legend.get_title().set(**plain_text(title))


@cache
def _font_family_with(character: str) -> str | None:
    """The first installed upright font of normal weight that can draw the character."""
    if not character.isprintable():
        return None
    for font in font_manager.fontManager.ttflist:
        is_regular = font.style == "normal" and font.weight in (400, "normal")
        if not is_regular or "Last Resort" in font.name:  # that font has a mere box for every character
            continue
        try:
            if font_manager.get_font(font.fname).get_char_index(ord(character)):
                return font.name
        except (OSError, RuntimeError):  # removed since matplotlib listed it, or not scalable
            continue
    return None


def _shortened(words: str, most_characters: int) -> str:
    """The middle goes, since the names of levels and coefficients often differ only at the end."""
    if len(words) <= most_characters:
        return words
    half = most_characters // 2
    return f"{words[:half]}…{words[-(half - 1) :]}"


def _distinct(families: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(families))
