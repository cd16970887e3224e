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
from matplotlib.backend_bases import RendererBase
from matplotlib.text import Annotation
from matplotlib.transforms import Bbox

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

_GAP_ABOVE_NOTES = 2.0  # in printer's points, as between two lines
LINE_SPACING = 1.15  # the least at which names do not touch, as a multiple of the font's size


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


def plain_lines(lines: Sequence[str], most_characters: int) -> TextProperties:
    """As `plain_text`, for some lines one beneath the other."""
    texts = [plain_text(line, most_characters) for line in lines]
    families = _distinct(family for text in texts for family in text["fontfamily"])
    joined = "\n".join(text["text"] for text in texts)
    return TextProperties(text=joined, fontfamily=families, parse_math=False, usetex=False)


def set_titles(axes: Axes, title: str, x_label: str, y_label: str) -> None:
    """They replace those of an earlier plot on these Axes, and its notes go with them."""
    axes.set_title("").set(**plain_text(title, _TITLE_LENGTH))
    axes.set_xlabel("").set(**plain_text(x_label, _X_LABEL_LENGTH))
    axes.set_ylabel("").set(**plain_text(y_label, _Y_LABEL_LENGTH))
    for earlier_notes in [text for text in axes.texts if isinstance(text, Notes)]:
        earlier_notes.remove()


def add_notes(axes: Axes, notes: Sequence[str]) -> None:
    """A line in brackets for each note, under the x axis's label. They are no part of it, so a new label keeps them."""
    if not notes:
        return
    label = axes.xaxis.label
    artist = Notes(
        "",
        xy=(0.5, 0),  # the middle of the label's lower edge, wherever that comes to lie
        xycoords=label,
        xytext=(0, -_GAP_ABOVE_NOTES),
        textcoords="offset points",
        horizontalalignment="center",
        verticalalignment="top",
        color=label.get_color(),
        fontsize=label.get_fontsize(),
        clip_on=False,
    )
    artist.set(**plain_lines([f"({note})" for note in notes], _NOTE_LENGTH))
    axes.add_artist(artist)


class Notes(Annotation):
    """The lines beneath the x axis's label."""

    def get_visible(self) -> bool:
        """A hidden label has no place for them to hang from."""
        axes = self.axes
        if not (isinstance(axes, Axes) and axes.axison):
            return False
        return axes.xaxis.get_visible() and axes.xaxis.label.get_visible() and super().get_visible()

    def get_tightbbox(self, renderer: RendererBase | None = None) -> Bbox:
        """Like the label, they claim only their height in a layout. Their width would squeeze a narrow panel."""
        box = self.get_window_extent(renderer)
        middle = (box.x0 + box.x1) / 2
        return Bbox.from_extents(middle, box.y0, middle + 1, box.y1)  # a box of no width would be ignored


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
