"""Draw the manual's figure, by running the very code that the manual shows above it.

The picture records that code and its numbers, so that a test can tell when it is out of date.
"""

import contextlib
import re
from pathlib import Path

from PIL import Image, PngImagePlugin

BOOK = Path(__file__).resolve().parents[1]
FIGURE = BOOK / "_static" / "study.png"


def study() -> str:
    """The example that writes the figure."""
    page = (BOOK / "package" / "manual.md").read_text("utf-8")
    examples = re.findall(r"^```python\n(.*?)^```", page, re.S | re.M)
    return next(code for code in examples if FIGURE.name in code)


if __name__ == "__main__":
    names: dict = {}
    with contextlib.chdir(FIGURE.parent):
        exec(study(), names)
    record = PngImagePlugin.PngInfo()
    record.add_text("code", study())
    record.add_text("errors", names["errors"].to_csv())
    Image.open(FIGURE).copy().save(FIGURE, pnginfo=record)
    print(names["errors"])
