"""The file from which a training run that was killed goes on."""

import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from iclnb.storage import archive

SHORTEST_PAUSE = 2.0  # seconds between two writes
SHARE_OF_TIME = 0.01  # the most that writing may take

_KIND = "checkpoint"


class Checkpoint:
    """The last stored `state` of one run, empty at first. Without a path, it stores nothing.

    `describe` gives what tells this run from any other, and `compare` says where a stored run
    differs from that. A `scratch` checkpoint is one that the user did not ask for: it is written
    only while a run is long, and another run's is passed over.
    """

    def __init__(
        self,
        path: Path | None = None,
        describe: Callable[[], dict[str, Any]] = dict,
        compare: Callable[[dict[str, Any]], str | None] = lambda stored: None,
        scratch: bool = False,
    ) -> None:
        self.path, self.scratch, self._describe = path, scratch, describe
        self.state: dict[str, Any] = {}
        self._due = time.monotonic() + SHORTEST_PAUSE
        if path is not None and path.exists():
            stored = archive.read(path, _KIND, "Delete it to start this run again.")
            if not (where := compare(stored["run"])):
                self.state = stored["state"]
            elif not scratch:
                raise self.refusal(where)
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
            except PermissionError:  # another program is reading the file: try again later
                self._due = time.monotonic() + SHORTEST_PAUSE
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
            run, start = self._describe(), time.monotonic()
            archive.write(self.path, _KIND, {"run": run, "state": state()})
            self._due = start + max(SHORTEST_PAUSE, (time.monotonic() - start) / SHARE_OF_TIME)
