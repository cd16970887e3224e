"""Keeps NumPy's warnings from users. Overflow and 0/0 are expected here, and the results are checked instead."""

from types import FunctionType
from typing import Any

import numpy as np

quietly = np.errstate(all="ignore")


class Quiet:
    """Runs its subclasses' public methods and properties, and their printing, quietly."""

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        for name, member in list(vars(cls).items()):
            if name.startswith("_") and name not in ("_text", "_frames"):
                continue
            if isinstance(member, property) and member.fget:
                setattr(cls, name, property(quietly(member.fget)))
            elif isinstance(member, FunctionType):
                setattr(cls, name, quietly(member))
