"""The cores and memory that a container or a job may use, which the machine's own counts do not show."""

import math
from collections.abc import Iterator
from pathlib import Path


def cores(root: Path = Path("/")) -> float:
    """The smallest CPU quota, or infinity."""
    quotas = [_numbers(folder, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us") for folder in _folders(root, "cpu")]
    return min((quota[0] / quota[1] for quota in quotas if len(quota) == 2), default=math.inf)


def memory(root: Path = Path("/")) -> float:
    """The smallest limit in bytes, or infinity."""
    limits = [_numbers(folder, "memory.max", "memory.limit_in_bytes") for folder in _folders(root, "memory")]
    return min((limit[0] for limit in limits if limit), default=math.inf)


def _folders(root: Path, controller: str) -> Iterator[Path]:
    """The folders of this process's cgroup and of each above it, in version 2 or version 1."""
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(path.lstrip("/"))
            yield from (root / "sys/fs/cgroup" / controllers / each for each in (group, *group.parents))


def _numbers(folder: Path, *names: str) -> list[int]:
    """The numbers in these files. "max" and "-1" mean no limit, and are left out."""
    return [int(word) for name in names for word in _text(folder / name).split() if word.isdigit()]


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""
