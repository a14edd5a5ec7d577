"""`sweep.json`, the record of what the names in a folder's table stand for.

Each section maps a name, and then the probe on which it was tried, to a description.
"""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from iclnb.storage import probes
from iclnb.storage.describe import describe, describe_pools, difference, probe_for
from iclnb.storage.older import sweep_records as older
from iclnb.sweeps.columns import DEFAULT_TEACHER, FORMAT_VERSION, NAMES
from iclnb.sweeps.plan import Point

Record = dict[str, Any]
SECTIONS = tuple(dict.fromkeys(NAMES.values()))


def _empty_record() -> Record:
    return {"format_version": FORMAT_VERSION, **{section: {} for section in SECTIONS}}


def parse_record(data: bytes | None) -> Record:
    """Give the record in the current format. None, for no file, gives an empty one."""
    record = _empty_record() if data is None else older.upgraded(json.loads(data))
    match record:
        case {"format_version": int(version)} if version > FORMAT_VERSION:
            raise NotImplementedError(
                f"has format version {version}, and this release reads up to {FORMAT_VERSION}. "
                "Upgrade iclnb, or use another folder."
            )
        case {"format_version": int()} if all(_nested(record.get(s), 3) for s in SECTIONS):
            if _nested(record.get("pools", {}), 1):
                return record | {"format_version": FORMAT_VERSION}
    raise ValueError("it is not the record of a sweep")


def _nested(value: Any, depth: int) -> bool:
    if not isinstance(value, dict):
        return False
    return depth == 1 or all(_nested(part, depth - 1) for part in value.values())


def in_use(record: Record, table: pd.DataFrame) -> Record:
    """The part of a record that a table refers to. Raises KeyError for a name that it lacks.

    Only names with rows bind a folder, so that deleting a learner's rows frees its name.
    """
    rows, kept = table[table["method"] != ""], _empty_record()
    for column, section in NAMES.items():
        for name in rows[column].unique():
            if name not in record[section]:
                raise KeyError(f"the {section[:-1].replace('_', ' ')} {name!r}")
            kept[section][name] = record[section][name]
    if "pools" in record and rows["seed"].notna().any():
        kept["pools"] = record["pools"]
    return kept


class Names:
    """The teachers, laws and learners of one call, by section and name. Each is described once."""

    def __init__(self, things: Mapping[tuple[str, str], Any]) -> None:
        self._things = dict(things)
        self._descriptions: dict[tuple[str, str, str], Any] = {}

    def entries(self, point: Point) -> dict[tuple[str, str, str], Any]:
        """What a record needs for this point, by section, name and probe. A probe may raise."""
        entries = {}
        for column, section in NAMES.items():
            name = point.cells[column]
            probe = probes.as_text(probe_for(self._things[section, name], point.problem))
            entries[section, name, probe] = self._describe(section, name, probe)
        return entries

    def check(self, record: Record, folder: Path) -> None:
        """Refuse a folder in which one of our names stands for something else."""
        for section, name in self._things:
            for probe, stored in record[section].get(name, {}).items():
                try:
                    given = older.comparable(self._describe(section, name, probe), stored)
                    where = difference(stored, given)
                except KeyError:  # the stored probe lacks a size that this one needs
                    where = "this one has a function that the stored one had not"
                except Exception as error:  # a user's function may exist at one size only
                    where = f"this one fails at a stored size: {error}"
                if where:
                    raise ValueError(f"out={str(folder)!r} {_refusal(section, name, where)}")

    def extend(self, record: Record, points: Iterable[Point], folder: Path) -> Record:
        """Describe these points too. What the record holds already keeps its digits."""
        record = record | {section: dict(record[section]) for section in SECTIONS}
        seeded = False
        for point in points:
            seeded |= point.cells["seed"] is not None
            for (section, name, probe), description in self.entries(point).items():
                record[section][name] = {probe: description} | record[section].get(name, {})
        if seeded:
            ours = {"numpy": np.__version__, "sample": describe_pools()}
            pools = record.setdefault("pools", ours)
            if difference(pools.get("sample"), ours["sample"]):
                raise ValueError(
                    f"out={str(folder)!r} was filled under NumPy {pools.get('numpy')}, whose seeds "
                    f"give other task pools than those of NumPy {np.__version__}. Its rows can "
                    "still be read. To add to them install that NumPy, or use another folder."
                )
        return record

    def _describe(self, section: str, name: str, probe: str) -> Any:
        key, thing = (section, name, probe), self._things[section, name]
        if key not in self._descriptions:
            self._descriptions[key] = (
                older.describe_as_format_1(thing, probe)
                if probe.startswith(older.FORMAT_1)
                else describe(thing, probes.from_text(probe))
            )
        return self._descriptions[key]


def _refusal(section: str, name: str, where: str) -> str:
    if (section, name) == ("teachers", DEFAULT_TEACHER):
        return (
            f"holds results for another teacher ({where}). Use the teacher it was made with, or "
            "another folder, or give this one a name, as in over={'teacher': {'mine': teacher}}."
        )
    return (
        f"holds results for a {section[:-1].replace('_', ' ')} named {name!r} with other settings "
        f"({where}). Give it the stored settings or another name, or use another folder."
    )
