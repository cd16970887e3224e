"""The `vcov=` and `cluster=` of a fitting function, as a model's specification keeps them. inference/ reads them."""

from typing import NamedTuple


class DefaultErrors(NamedTuple):
    """Robust errors that a fit uses wherever a method is not asked for others."""

    vcov: object
    cluster: object
    names: tuple[str, ...]  # the columns of the data that they read, which a pickle must keep
    has_values: bool  # some labels or times were given as values, and not by the name of a column
    is_by_position: bool  # some of those have no index, and so belong to these rows alone

    @property
    def keywords(self) -> dict[str, object]:
        """The arguments that the user gave."""
        arguments = {"vcov": self.vcov, "cluster": self.cluster}
        return {name: value for name, value in arguments.items() if value is not None}

    @property
    def labels(self) -> dict[str, str]:
        """Each of those arguments as a call shows it."""
        return {name: _label(name, value) for name, value in self.keywords.items()}


def _label(argument: str, value: object) -> str:
    if isinstance(value, str):
        return f'"{value}"'
    if isinstance(value, list):  # two ways of clustering
        return f"[{', '.join(_label(argument, way) for way in value)}]"
    return f"<{argument}>" if argument == "cluster" else repr(value)
