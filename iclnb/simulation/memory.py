"""Refuse a run that cannot fit in memory, before it allocates anything."""

from pathlib import Path

import psutil

# A container or a batch job may be allowed less than the machine has.
_LIMIT_FILES = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


class NotEnoughMemory(MemoryError, ValueError):
    """The sizes asked for need more memory than there is."""


def available_bytes() -> int:
    """The memory that this process could still take."""
    available = psutil.virtual_memory().available
    for path in map(Path, _LIMIT_FILES):
        try:
            available = min(available, int(path.read_text()) - psutil.Process().memory_info().rss)
        except (OSError, ValueError):  # no such file, or "max"
            continue
    return available


def require_memory(needs: dict[str, int], already_held: int = 0) -> None:
    """Raise unless `needs` fit. It maps "what (how to reduce it)" to bytes."""
    total, available = sum(needs.values()), available_bytes() + already_held
    if total > available:
        largest = max(needs, key=needs.__getitem__)
        raise NotEnoughMemory(
            f"This run needs about {total / 1e9:.3g} GB of memory, but {available / 1e9:.3g} GB "
            f"are available. Most of it, {needs[largest] / 1e9:.3g} GB, is for {largest}."
        )
