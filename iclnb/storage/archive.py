"""Files of nested plain data: an .npz archive with one JSON header, which can hold no code."""

import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from iclnb.storage.files import whole_file

FORMAT_VERSION = 2


def write(path: Path, kind: str, content: Any) -> None:
    """Store dictionaries, lists, tuples, arrays, numbers and text, whole or not at all."""
    arrays: dict[str, Any] = {}
    header = {"kind": kind, "format_version": FORMAT_VERSION, "content": _pack(content, arrays)}
    if path.is_dir():
        raise IsADirectoryError(f"{str(path)!r} is a folder. Name a file, such as 'run.npz'.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with whole_file(path) as file:
        np.savez(file, header=np.array(json.dumps(header).encode()), **arrays)


def read(path: Path, kind: str, remedy: str) -> Any:
    """What `write` stored. `remedy` says what to do about a file that cannot be read."""
    with path.open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
                header = json.loads(arrays["header"].item())
                found, version = header["kind"], int(header["format_version"])
                if found == kind and version <= FORMAT_VERSION:
                    return _unpack(header["content"], arrays)
        except MemoryError:
            raise
        except Exception as error:  # zipfile, NumPy and json each have several kinds of their own
            cause = "not a whole archive" if isinstance(error, zipfile.BadZipFile) else repr(error)
            raise ValueError(
                f"{str(path)!r} is damaged, or is no {kind} of iclnb ({cause}). {remedy}"
            ) from error
    if found != kind:
        raise ValueError(f"{str(path)!r} holds a {found}, not a {kind}. Name another file.")
    raise ValueError(
        f"{str(path)!r} has format version {version}, from a newer iclnb than this one, which "
        f"reads up to version {FORMAT_VERSION}. Upgrade iclnb."
    )


def _pack(value: Any, arrays: dict[str, Any]) -> Any:
    """The value for JSON, in which a dictionary is a tag. Arrays move to `arrays`."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        arrays[name := f"array_{len(arrays)}"] = value
        return {"array": name}
    if isinstance(value, dict):
        return {"dict": [[_pack(part, arrays) for part in item] for item in value.items()]}
    if isinstance(value, list | tuple):
        items = [_pack(item, arrays) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    raise TypeError(
        f"A {type(value).__name__} cannot be stored, as loading it would run code. Keep state in "
        "tensors, numbers, text, and lists or dictionaries of them."
    )


def _unpack(packed: Any, arrays: Any) -> Any:
    match packed:
        case {"array": name}:
            return arrays[name]
        case {"dict": items}:
            return dict(_unpack(items, arrays))
        case {"tuple": items}:
            return tuple(_unpack(items, arrays))
        case list():
            return [_unpack(item, arrays) for item in packed]
    return packed
