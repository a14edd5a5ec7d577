"""Build a few pages on their own, check them in Chromium and save screenshots.

Refresh the pages first. Links to pages outside the preview are checked only by `make book`.
"""

import argparse
import re
import shutil
import subprocess
import sys
from pathlib import Path

import browser_checks
import yaml
from pages import ROOT
from playwright.sync_api import Page

SCREENSHOT_HEIGHT = 1600
INCLUDED = ("book/_static", "book/_templates", "iclnb/book/runs")
LEAVES_PREVIEW = re.compile(r"Unknown source document|not found: '[^']*\.(ipynb|md)")


def build(
    pages: list[Path], out: Path, repository: str = ""
) -> tuple[list[Path], list[str]]:
    """Build the pages under `out`. Returns their HTML files and the warnings."""
    source = out / "_preview"
    for folder in ("book", "iclnb"):
        shutil.rmtree(source / folder, ignore_errors=True)
    for folder in INCLUDED:
        shutil.copytree(ROOT / folder, source / folder)
    names = []
    for page in pages:
        name = page.relative_to(ROOT) if ROOT in page.parents else Path("book", page.name)
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(page, source / name)
        names.append(name.with_suffix("").as_posix())
    toc = {"format": "jb-book", "root": names[0]}
    chapters = {"chapters": [{"file": name} for name in names[1:]]} if names[1:] else {}
    (source / "_toc.yml").write_text(yaml.safe_dump(toc | chapters))
    config = yaml.safe_load((ROOT / "_config.yml").read_text("utf-8"))
    config["repository"]["url"] = repository
    extensions = config["sphinx"]["local_extensions"]
    extensions.update({name: str(ROOT / folder) for name, folder in extensions.items()})
    (source / "_config.yml").write_text(yaml.safe_dump(config))

    command = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()"]
    run = subprocess.run(
        [*command, "build", source, "--all", "-q"], capture_output=True, text=True
    )
    log = re.sub(r"\x1b\[[0-9;]*m", "", run.stderr).replace(f"{source}/", "")
    if run.returncode:
        sys.exit(f"The build failed:\n{log[-3000:]}")
    warnings = [one for one in log.splitlines() if one and not LEAVES_PREVIEW.search(one)]
    return [source / "_build/html" / f"{name}.html" for name in names], warnings


def take_screenshots(page: Page, stem: Path) -> int:
    """Save the article in slices short enough to read. Returns how many."""
    box = page.locator("article").bounding_box()
    assert box is not None
    tops = range(0, int(box["y"] + box["height"]), SCREENSHOT_HEIGHT)
    for number, top in enumerate(tops, 1):
        clip = box | {"y": top, "height": SCREENSHOT_HEIGHT}
        page.screenshot(path=f"{stem}-{number}.png", full_page=True, clip=clip)
    return len(tops)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="+", type=Path)
    parser.add_argument("--out", type=Path, required=True, help="folder for the results")
    parser.add_argument("--dark", action="store_true", help="use the dark theme")
    parser.add_argument("--phone", action="store_true", help="use the width of a phone")
    options = parser.parse_args()
    pages = [
        p.resolve() if p.suffix == ".md" else p.resolve().with_suffix(".ipynb")
        for p in options.pages
    ]
    if missing := [str(page) for page in pages if not page.is_file()]:
        parser.error(f"not found: {', '.join(missing)}; run refresh.py first")

    built, problems = build(pages, options.out.resolve())
    with browser_checks.chromium() as browser:
        for path in built:
            found: list[str] = []
            page = browser_checks.open_page(browser, path, found, options.dark)
            if options.phone:
                browser_checks.resize(page, browser_checks.PHONE)
            stem = options.out / path.stem
            print(f"{stem}-N.png, N = 1 to {take_screenshots(page, stem)}")
            found += browser_checks.check_page(page, path)
            problems += [f"{path.stem}: {problem}" for problem in dict.fromkeys(found)]
            page.close()
    print("\n".join(problems) or "No problems found.")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
