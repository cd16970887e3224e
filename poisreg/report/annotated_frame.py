"""A data frame that is shown with remarks, such as the type of its standard errors."""

import html
from collections.abc import Sequence

import pandas as pd


class AnnotatedFrame(pd.DataFrame):
    """A frame that prints `attrs["remarks"]` beneath its rows, as do the frames that pandas makes from it."""

    @property
    def _constructor(self) -> type["AnnotatedFrame"]:
        """The class of the frames that are made from this one: pandas' hook for subclasses."""
        return AnnotatedFrame

    def __repr__(self) -> str:
        remarks = self.attrs.get("remarks", ())
        return "\n".join([super().__repr__(), *remarks])

    def _repr_html_(self) -> str | None:
        table = super()._repr_html_()  # type: ignore[misc]  # pandas-stubs leaves this method out
        if table is None:  # the user has turned HTML off
            return None
        paragraphs = [f"<p>{html.escape(remark)}</p>" for remark in self.attrs.get("remarks", ())]
        return "\n".join([table, *paragraphs])


def with_remarks(frame: pd.DataFrame, remarks: Sequence[str]) -> pd.DataFrame:
    """The frame with the remarks beneath it. With no remarks it stays a plain frame."""
    if not remarks:
        return frame
    annotated = AnnotatedFrame(frame)
    annotated.attrs["remarks"] = list(remarks)
    return annotated
