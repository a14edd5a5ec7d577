"""Sphinx extension for what JupyterLab cannot render, such as autodoc.

A Markdown page writes it in a comment, and straight after it a paragraph that stands in for it:

    <!-- In the built book:
    (directives)
    -->
    What JupyterLab shows.

Links to a notebook's heading are written as JupyterLab needs them, `page.ipynb#The-heading`.
"""

import re
from typing import Any

from sphinx.application import Sphinx

PAIR = re.compile(r"^<!-- In the built book:\n((?s:.*?))^-->\n(?:.+\n)*", re.M)
HEADING = re.compile(r"(?<=\.ipynb#)[\w,.:;'?!-]+(?=\))")


def reveal(app: Sphinx, docname: str, source: list[str]) -> None:
    text = PAIR.sub(r"\1", source[0])
    source[0] = HEADING.sub(lambda name: re.sub(r"[^\w-]", "", name[0].lower()), text)


def setup(app: Sphinx) -> dict[str, Any]:
    app.connect("source-read", reveal, priority=100)
    return {"parallel_read_safe": True}
