"""Where the pages of the book are."""

from pathlib import Path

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
