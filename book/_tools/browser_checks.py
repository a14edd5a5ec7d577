"""Open a built page in Chromium and list what a reader would find wrong with it."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlparse
from urllib.request import url2pathname

from equations import tagged_in
from playwright.sync_api import Browser, Locator, Page, ViewportSize, sync_playwright

DESKTOP = ViewportSize(width=1280, height=900)
PHONE = ViewportSize(width=375, height=740)
MAX_PAGE_BYTES = 2_000_000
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
    page.on(
        "console",
        lambda m: problems.append(f"console: {m.text}") if m.type == "error" else None,
    )
    page.on(
        "request",
        lambda r: (
            None
            if r.url.startswith(("file:", "data:", "blob:"))
            else problems.append(f"network request: {r.url}")
        ),
    )
    page.add_init_script(path=IN_THE_PAGE)
    page.goto(path.resolve().as_uri())
    problems += page.evaluate("checks.settled()")
    return page


def check_page(page: Page, path: Path) -> list[str]:
    """Run every check but that of links. This unfolds the page and moves its controls."""
    page.evaluate(
        "document.querySelectorAll('article details').forEach((d) => d.open = true)"
    )
    problems = []
    for explorer in page.locator(".explorer[data-ready]").all():
        problems += dead_controls(explorer)
        problems += explorer.evaluate("(root) => checks.explorer(root)")
    problems += [f"TeX: {text}" for text in page.evaluate("checks.tex()")]
    images = page.evaluate("[...document.images].map((image) => [image.src, image.alt])")
    files = [
        _local_path(src)
        for src, _ in images
        if src.startswith("file:") and "/_static/" not in src
    ]
    size = sum(file.stat().st_size for file in [path, *files] if file.exists())
    if size > MAX_PAGE_BYTES:
        problems.append(f"the page and its figures take {size / 1e6:.2f} MB")
    problems += [
        "a figure has no alt text; end its cell with iclnb.plotting.show"
        for _, alt in images
        if alt.endswith(".png")
    ]
    for name, viewport in [("desktop", DESKTOP), ("phone", PHONE)]:
        resize(page, viewport)
        problems += [f"on a {name}, {text}" for text in page.evaluate("checks.cutOff()")]
    return problems


def resize(page: Page, size: ViewportSize) -> None:
    page.set_viewport_size(size)
    page.evaluate("checks.atRest()")


def dead_controls(explorer: Locator) -> list[str]:
    """Step each control through its positions by keyboard; the drawing itself must change."""
    problems = []
    drawing = """(root) => [...root.querySelectorAll(".explorer-plot, .explorer-message")]
        .map((part) => part.innerHTML).join()"""
    for control in explorer.locator("input, select").all():
        start = control.input_value()
        pictures = {explorer.evaluate(drawing)}
        control.press("Home")
        for _ in range(control.evaluate("(c) => c.options?.length ?? Number(c.max) + 1")):
            pictures.add(explorer.evaluate(drawing))
            if len(pictures) > 1:
                break
            control.press(
                "ArrowDown" if control.evaluate("(c) => !!c.options") else "ArrowRight"
            )
        if len(pictures) == 1:
            label = control.evaluate("(c) => c.labels[0].firstChild.textContent")
            problems.append(f"the control {label!r} does not change its picture")
        control.evaluate(
            "(c, value) => { c.value = value; c.dispatchEvent(new Event('input', {bubbles: true})) }",
            start,
        )
    return problems


def broken_links(page: Page) -> list[str]:
    """Links within the book whose file or anchor does not exist."""
    problems = []
    for link in sorted(set(page.evaluate("checks.links()"))):
        if not link.startswith("file:"):
            continue
        target, anchor = _local_path(link), unquote(urlparse(link).fragment)
        if not target.is_file() or (anchor and anchor not in _anchors(target)):
            problems.append(f"broken link: {link}")
    return problems


def misleading_links(page: Page) -> list[str]:
    """Links to an equation or an erratum that do not land on it, and names with no link."""
    problems = [f"not linked: {text}" for text in page.evaluate("checks.unlinked()")]
    for name, link in sorted(map(tuple, page.evaluate("checks.citations()"))):
        target, anchor = _local_path(link), unquote(urlparse(link).fragment)
        after = _text(target).partition(f' id="{anchor}"')[2] if target.is_file() else ""
        if name.startswith("X"):
            arrives = re.search(rf"<h\d>{name}\b", after[:400])
        elif anchor == f"equation-{name}":
            arrives = after
        else:
            arrives = int(name) in tagged_in(after.partition("</div>")[0])
        if not arrives:
            problems.append(f"the link to {name} leads elsewhere: {link}")
    return list(dict.fromkeys(problems))


def _local_path(url: str) -> Path:
    return Path(url2pathname(urlparse(url).path))


@cache
def _text(path: Path) -> str:
    return path.read_text("utf-8")


@cache
def _anchors(path: Path) -> set[str]:
    return set(re.findall(r'\sid="([^"]+)"', _text(path)))
