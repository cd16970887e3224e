"""The cores and the memory that this process may use. In a container they are less than the machine has."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple

# Linux limits a container, or a user of a shared server, by a control group: a folder of small text files.
_OWN_GROUPS = Path("/proc/self/cgroup")
_ALL_GROUPS = Path("/sys/fs/cgroup")


class _MemoryFiles(NamedTuple):
    limit: str
    usage: str
    cache_entries: tuple[str, ...]  # in memory.stat: cached files, which count as used but give way


# By the group's controller, which is also its folder. Version 2 of control groups names none.
_MEMORY_FILES = {
    "": _MemoryFiles("memory.max", "memory.current", ("active_file", "inactive_file")),
    "memory": _MemoryFiles(
        "memory.limit_in_bytes", "memory.usage_in_bytes", ("total_active_file", "total_inactive_file")
    ),
}


@cache
def usable_cores() -> int:
    """Within the process's affinity and its container's quota."""
    with warnings.catch_warnings(action="ignore"):  # joblib warns where processes are barred, and none is wanted
        import joblib  # slow to import, and small fits never get here

    return int(joblib.cpu_count())


def free_bytes() -> int:
    """The least that the machine and any control group around this process have left."""
    return min([_free_on_machine(), *_free_in_control_groups()])


def _free_on_machine() -> int:
    try:
        import psutil  # slow to import, and small fits never get here
    except ImportError:  # a browser has none, and there the 32-bit addresses are the limit
        return sys.maxsize
    return psutil.virtual_memory().available


def _free_in_control_groups() -> Iterator[int]:
    """A group is bound by the limits of those above it too."""
    try:
        memberships = _OWN_GROUPS.read_text().splitlines()
    except OSError:  # not Linux
        return
    for membership in memberships:
        _, controller, path = membership.split(":", 2)
        if controller not in _MEMORY_FILES:
            continue
        own_group = PurePosixPath(path.lstrip("/"))
        for group in (own_group, *own_group.parents):
            # A container sees only some of these folders, and a group without a limit has "max" for a number.
            with suppress(OSError, ValueError):
                yield _free_in(_ALL_GROUPS / controller / group, _MEMORY_FILES[controller])


def _free_in(group: Path, files: _MemoryFiles) -> int:
    limit = int((group / files.limit).read_text())
    used = int((group / files.usage).read_text())
    statistics = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
    cached = sum(int(statistics.get(entry, 0)) for entry in files.cache_entries)
    return max(limit - used + cached, 0)
