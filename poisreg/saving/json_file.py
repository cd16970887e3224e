"""The file itself: its format number, its checksum, its layout, and a save that cannot leave half a file."""

import hashlib
import json
import os
import shutil
import uuid
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from poisreg.errors import ArgumentError, FileError
from poisreg.saving.entries import Damage, Entry, Json, Section

FORMAT = 1  # it rises only when a reader of the last format would get a file wrong
HEADER = ("format", "written_by", "checksum")

_INDENT = "  "


def read_path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise ArgumentError(f'path must be the name of a file, such as "model.json", not a {type(path).__name__}.')
    return Path(os.path.expanduser(path))


def write_file(path: Path, sections: Section) -> None:
    version = import_module("poisreg").__version__  # the package is still being imported when this module is
    document = {"format": FORMAT, "written_by": f"poisreg {version}", **sections}
    text = _laid_out(document)
    checksum = _checksum(parsed(text))
    text = text.removesuffix("\n}") + f',\n{_INDENT}"checksum": "{checksum}"\n}}\n'
    try:
        # A character that UTF-8 cannot hold becomes an escape, which JSON reads back.
        _replace_whole(path, text.encode("utf-8", "backslashreplace"))
    except (OSError, ValueError) as error:
        raise FileError(
            f"The model could not be saved to {path}: {_reason(error)}. Any file that was there is unchanged."
        ) from error


def _replace_whole(path: Path, content: bytes) -> None:
    """Write a new file beside the old one, and put it in that one's place only once it is complete."""
    target = Path(os.path.realpath(path))  # a link stays a link
    if target.exists() and not target.is_file():
        raise OSError("that is a folder or a device, and not a file")
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError("the file is read-only")
    draft = target.with_name(f".poisreg-{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    finally:
        with suppress(OSError):
            draft.unlink()


def _laid_out(value: Json, indent: str = "") -> str:
    """A line for each entry of an object, and one line for a whole list of numbers or of texts."""
    inner = indent + _INDENT
    if isinstance(value, dict) and value:
        lines = [f"{inner}{json.dumps(key)}: {_laid_out(item, inner)}" for key, item in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], dict | list):
        lines = [inner + _laid_out(item, inner) for item in value]
        return "[\n" + ",\n".join(lines) + f"\n{indent}]"
    return json.dumps(value, ensure_ascii=False, allow_nan=False)


def read_file(path: Path) -> Entry:
    """The whole of a file that has this version's format and is as it was written."""
    try:
        content = path.read_bytes()
    except (OSError, ValueError) as error:
        raise FileError(f"{path} cannot be read: {_reason(error)}. Give the file that fit.save() wrote.") from error
    try:
        document = parsed(content)
    except (ValueError, RecursionError) as error:
        raise FileError(
            f"{path} is damaged, or is no saved model: it cannot be read as JSON ({error}). "
            "load() opens only what fit.save() wrote, and never a pickle."
        ) from None
    if not (isinstance(document, dict) and "format" in document):
        raise FileError(f"{path} is no saved model: it has no format number. load() opens what fit.save() wrote.")

    file = Entry(document)
    _require_known_format(path, file)
    _require_checksum(document)
    return file


def _require_known_format(path: Path, file: Entry) -> None:
    number = file["format"].count()
    if number > FORMAT:
        raise needs_newer_version(path, file, f"has format {number}, and this version reads up to format {FORMAT}")
    if number < 1:
        raise file["format"].damage("must be 1 or more")


def needs_newer_version(path: Path, file: Entry, reason: str) -> FileError:
    writer = file.get("written_by")
    origin = f" It was written by {writer.value}." if writer else ""
    return FileError(f"{path} {reason}.{origin} Upgrade poisreg to a newer version to open it.")


def _require_checksum(document: Section) -> None:
    if "checksum" not in document:
        raise Damage("it has no checksum")
    if document["checksum"] is not None and document["checksum"] != _checksum(document):
        raise Damage('its contents do not match its checksum. After an edit on purpose, set "checksum" to null')


def _checksum(document: Section) -> str:
    """Of the values alone, so that it survives a tool that changes the spacing, the order of keys, or 1.0 to 1."""
    contents = {key: value for key, value in document.items() if key != "checksum"}
    canonical = json.dumps(contents, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode("ascii")).hexdigest()


def parsed(text: str | bytes) -> Json:
    return json.loads(text, parse_int=float)


def _reason(error: Exception) -> str:
    """Such as "no such file or directory"."""
    reason = getattr(error, "strerror", None) or str(error)
    return reason[:1].lower() + reason[1:]
