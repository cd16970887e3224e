"""A data frame that is shown with a footer, such as the name of its standard errors."""

from collections.abc import Sequence
from html import escape

import pandas as pd


class AnnotatedFrame(pd.DataFrame):
    """Prints `attrs["remarks"]` beneath its rows. pandas carries them over to the frames made from this one."""

    @property
    def _constructor(self) -> type["AnnotatedFrame"]:
        return AnnotatedFrame

    def __repr__(self) -> str:
        return "\n".join([super().__repr__(), *self.attrs.get("remarks", ())])

    def _repr_html_(self) -> str | None:
        table = pd.DataFrame(self)._repr_html_()
        if table is None:  # the user has turned HTML off
            return None
        return "\n".join([table, *(f"<p>{escape(remark)}</p>" for remark in self.attrs.get("remarks", ()))])


def with_remarks(frame: pd.DataFrame, remarks: Sequence[str]) -> pd.DataFrame:
    if not remarks:
        return frame
    annotated = AnnotatedFrame(frame)
    annotated.attrs["remarks"] = list(remarks)
    return annotated
