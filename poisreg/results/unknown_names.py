"""The errors for a name that a fit, another result or the package does not have. Each says what to write."""

import inspect
import re
from collections.abc import Iterable

from poisreg.errors import UnknownNameError, suggestion
from poisreg.habits import members
from poisreg.habits.spelling import plain

_MEMBER_OF_FIT = re.compile(r"\bfit\.(\w+)")


def unknown_in_fit(name: str, fit_class: type, all_fits: type) -> UnknownNameError:
    """`all_fits` is the class from which every kind of fit derives."""
    message = f"A {fit_class.__name__} has no {name}."
    if hint := _member_meant(name, [fit_class]):
        return UnknownNameError(message + hint)
    owners = [kind.__name__ for kind in _kinds_of_fit(all_fits) if _member_meant(name, [kind])]
    if owners:
        return UnknownNameError(f"{message} That belongs to other kinds of fit: {', '.join(owners)}.")
    return UnknownNameError(message + (suggestion(name, _members_of([fit_class])) or " dir(fit) lists what it has."))


def unknown_in_package(name: str, public_names: list[str], all_fits: type) -> UnknownNameError:
    respelt = [known for known in public_names if plain(known) == plain(name)]
    hint = members.BY_EXACT_NAME.get(name) or members.FUNCTIONS.get(name)
    if not hint and respelt:
        hint = f" Write {respelt[0]}."
    if not hint and (of_fit := _member_meant(name, _kinds_of_fit(all_fits))):
        hint = f" What concerns one fit belongs to that fit.{of_fit}"
    return UnknownNameError(f"poisreg has no {name}.{hint or suggestion(name, public_names)}")


def _member_meant(name: str, classes: list[type]) -> str:
    """A pointer to the member of these classes that has this name in another spelling, or in another package."""
    if name in members.BY_EXACT_NAME:
        return members.BY_EXACT_NAME[name]
    known = _members_of(classes)
    for member, is_method in known.items():
        if plain(member) == plain(name):
            return f" Write fit.{member}()." if is_method else f" Write fit.{member}."
    pointer = members.OF_A_FIT.get(name)
    return pointer if set(_MEMBER_OF_FIT.findall(pointer)) <= set(known) else ""


def _members_of(classes: Iterable[type]) -> dict[str, bool]:
    """The public names, each with whether it is a method."""
    return {name: callable(getattr(kind, name)) for kind in classes for name in dir(kind) if not name.startswith("_")}


def _kinds_of_fit(base: type) -> list[type]:
    """The classes that fitting functions return."""
    subclasses: list[type] = base.__subclasses__()
    kinds = [kind for subclass in subclasses for kind in _kinds_of_fit(subclass)]
    is_returned = not subclasses or ("_summary_class" in vars(base) and not inspect.isabstract(base))
    return list(dict.fromkeys([base, *kinds] if is_returned else kinds))
