"""Open a built page in Chromium and list what a reader would find wrong with it."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlparse
from urllib.request import url2pathname

from playwright.sync_api import Browser, Page, ViewportSize, sync_playwright

DESKTOP = ViewportSize(width=1280, height=900)
PHONE = ViewportSize(width=375, height=740)
MAX_PAGE_BYTES = 2_000_000
LOCAL = ("file:", "data:", "blob:")
IN_THE_PAGE = Path(__file__).with_suffix(".js")  # defines `checks`


@contextmanager
def chromium() -> Iterator[Browser]:
    """The Chromium on PATH, or else the one that `playwright install chromium` fetched."""
    # The headless shell draws no window, and takes under half the time.
    names = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    found = map(shutil.which, names)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=next(filter(None, found), None)
        )
        yield browser
        browser.close()


def open_page(
    browser: Browser, path: Path, problems: list[str], dark: bool = False
) -> Page:
    """Load the page with no network. Errors and requests are added to `problems` as they occur."""
    page = browser.new_page(
        viewport=DESKTOP, color_scheme="dark" if dark else "light", offline=True
    )
    page.set_default_timeout(120_000)
    page.on("pageerror", lambda error: problems.append(f"script error: {error}"))
    page.on("console", lambda m: m.type == "error" and problems.append(m.text))
    page.on(
        "request",
        lambda r: r.url.startswith(LOCAL) or problems.append(f"network request: {r.url}"),
    )
    page.add_init_script(path=IN_THE_PAGE)
    page.goto(path.resolve().as_uri())
    problems += page.evaluate("checks.settled()")
    return page


def check_page(page: Page, path: Path) -> list[str]:
    """Run every check but that of links. This unfolds the page and moves its controls."""
    problems = page.evaluate("checks.content()")
    figures = [_local_path(src) for src in page.evaluate("checks.figures()")]
    size = sum(file.stat().st_size for file in [path, *figures])
    if size > MAX_PAGE_BYTES:
        problems.append(f"the page and its figures take {size / 1e6:.2f} MB")
    for name, viewport in [("desktop", DESKTOP), ("phone", PHONE)]:
        resize(page, viewport)
        problems += [f"on a {name}, {text}" for text in page.evaluate("checks.layout()")]
    return problems


def resize(page: Page, size: ViewportSize) -> None:
    page.set_viewport_size(size)
    page.evaluate("checks.atRest()")


def broken_links(page: Page) -> list[str]:
    """Links within the book whose file or anchor does not exist."""
    problems = []
    for link in sorted(set(page.evaluate("checks.links()"))):
        target, anchor = _local_path(link), unquote(urlparse(link).fragment)
        if not target.is_file() or (anchor and anchor not in _anchors(target)):
            problems.append(f"broken link: {link}")
    return problems


def _local_path(url: str) -> Path:
    return Path(url2pathname(urlparse(url).path))


@cache
def _anchors(path: Path) -> set[str]:
    return set(re.findall(r'\sid="([^"]+)"', path.read_text("utf-8")))
