"""The file from which a training run that was killed goes on."""

import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from iclnb.storage import archive

SHORTEST_PAUSE = 2.0  # seconds between two writes
SHARE_OF_TIME = 0.02  # the most that writing may take

_KIND = "checkpoint"


class Checkpoint:
    """The last stored `state` of one run, empty at first. Without a path, it stores nothing.

    `describe` gives what tells this run from any other. A `scratch` checkpoint is one that the user
    did not ask for: it is written only while a run is long, and never makes one fail.
    """

    def __init__(
        self,
        path: Path | None = None,
        describe: Callable[[], dict[str, Any]] = dict,
        scratch: bool = False,
    ) -> None:
        self.path, self.scratch = path, scratch
        self.state: dict[str, Any] = {}
        self._due = time.monotonic() + SHORTEST_PAUSE
        if path is None:
            return
        self._run = describe()
        if path.exists():
            stored = archive.read(path, _KIND, "Delete it to start this run again.")
            if where := archive.difference(stored["run"], self._run):
                raise self.refusal(where)
            self.state = stored["state"]
        else:
            self.store(dict)  # so that a folder that cannot be written fails before the work

    def refusal(self, where: str) -> ValueError:
        return ValueError(
            f"{str(self.path)!r} is the checkpoint of another run ({where}). Repeat that run's "
            "arguments to resume it, or give this one another checkpoint=."
        )

    def offer(self, state: Callable[[], dict[str, Any]]) -> None:
        """Store the state if it is time to. This is cheap enough for every step."""
        if time.monotonic() >= self._due:
            try:
                self._write(state)
            except (TypeError, OSError):
                if not self.scratch:
                    raise
                self._due = math.inf

    def store(self, state: Callable[[], dict[str, Any]]) -> None:
        """Store the state at the start or end of a run."""
        if not self.scratch:
            self._write(state)

    def _write(self, state: Callable[[], dict[str, Any]]) -> None:
        if self.path is not None:
            start = time.monotonic()
            archive.write(self.path, _KIND, {"run": self._run, "state": state()})
            self._due = start + max(SHORTEST_PAUSE, (time.monotonic() - start) / SHARE_OF_TIME)
