"""Where the pages of the book are."""

from collections.abc import Iterator
from pathlib import Path

import yaml

BOOK = Path(__file__).resolve().parents[1]
ROOT = BOOK.parent


def sources(suffix: str) -> list[Path]:
    """The book's files with this suffix, outside the folders that start with . or _."""
    return [
        path
        for path in sorted(BOOK.rglob(f"*{suffix}"))
        if not any(part.startswith((".", "_")) for part in path.relative_to(BOOK).parts)
    ]


def notebook_pages() -> list[Path]:
    """The .py half of every pair. A .py file without cells is a module that pages import."""
    return [path for path in sources(".py") if "\n# %%" in "\n" + path.read_text("utf-8")]


def read_toc() -> dict:
    return yaml.safe_load((ROOT / "_toc.yml").read_text("utf-8"))


def listed(toc: dict) -> Iterator[tuple[int, str, str]]:
    """Each page's level and file, and the caption of the part that it opens, if any."""
    yield 1, toc["root"], ""
    for part in toc.get("parts", [toc]):
        for number, chapter in enumerate(part.get("chapters", [])):
            yield 1, chapter["file"], "" if number else part.get("caption", "")
            yield from (
                (2, section["file"], "") for section in chapter.get("sections", [])
            )


def in_reading_order(suffix: str) -> list[Path]:
    """The files with this suffix that the table of contents lists."""
    paths = (ROOT / f"{file}{suffix}" for _, file, _ in listed(read_toc()))
    return [path for path in paths if path.is_file()]
