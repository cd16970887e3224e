"""Reads back the words of a plot."""

from poisreg.plots.text import Notes


def caption(ax):
    """The x axis's label, and the notes beneath it."""
    notes = [text.get_text() for text in ax.texts if isinstance(text, Notes)]
    return "\n".join([ax.get_xlabel(), *notes])
