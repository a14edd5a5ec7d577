"""Sphinx extension for the conventions of package/contributing.md.

It gives each page its own TeX macros, and renders alt text, captions, checks, explorers, folded
solutions and the labels exact, limit and ansatz.
"""

import base64
import hashlib
import json
import re
from pathlib import Path
from typing import Any

import yaml
from docutils import nodes
from sphinx.application import Sphinx

from iclnb.plotting import web_view
from iclnb.plotting.fingerprint import MIME_TYPE as FINGERPRINT
from iclnb.plotting.notebook import HINT

MARKDOWN_CLASSES = {
    "caption": "figure-caption",
    "check": "check-line",
    "answer": "check-line",
}
# Thebe is added twice, which is an error. Sphinx's highlighter erases a reader's place.
UNUSED = re.compile("thebe|sphinx_highlight")
FOLDS = {
    "solution": ("hide-cell", "the solution's code"),
    "check": ("hide-input", "the check"),
}
STEPS = "exact|limit|ansatz|figure|number|prose"  # the last three are kinds of claim
STEP_LABEL = re.compile(rf"<strong>\[(({STEPS})\b.*?)\]</strong>", re.DOTALL)
INLINE_MATHS = re.compile(
    r'([(\[“]*)(<span class="math [^>]*>)([^<]*)(</span>)([-–.,;:!?)\]’”]*)'
)


def read_macros(text: str) -> dict[str, list[Any]]:
    """The macros in a page's front matter, as MathJax wants them: name -> [body, arguments]."""
    header = re.match(r"---\n(.*?)\n---", text, re.DOTALL)
    macros = (yaml.safe_load(header[1]) or {}).get("math", {}) if header else {}
    return {
        name.lstrip("\\"): [body, max(map(int, re.findall(r"#(\d)", body)), default=0)]
        for name, body in macros.items()
    }


def prepare_source(app: Sphinx, docname: str, source: list[str]) -> None:
    # A page under file:// may load a script, but may neither fetch nor download a file.
    copy = Path(app.outdir, "_sources", f"{app.env.doc2path(docname, base=False)}.js")
    copy.parent.mkdir(parents=True, exist_ok=True)
    copy.write_text(f"saveSource({json.dumps(source[0])});", "utf-8")
    notes = app.env.metadata[docname]
    if not str(app.env.doc2path(docname)).endswith(".ipynb"):
        notes["tex_macros"] = read_macros(source[0])
        return
    notebook = json.loads(source[0])
    notes["tex_macros"] = read_macros("".join(notebook["cells"][0]["source"]))
    alt_texts = app.env.temp_data["alt_texts"] = {}
    for cell in notebook["cells"]:
        metadata = cell["metadata"]
        for tag in FOLDS.keys() & metadata.get("tags", []):
            hides, what = FOLDS[tag]
            metadata["tags"].append(hides)
            metadata["mystnb"] = {
                "code_prompt_show": f"Show {what}",
                "code_prompt_hide": f"Hide {what}",
            }
        for output in cell.get("outputs", []):
            prepare_output(output.get("data", {}), output.get("metadata", {}), alt_texts)
    source[0] = json.dumps(notebook)


def prepare_output(
    data: dict[str, Any], about: dict[str, Any], alt_texts: dict[str, str]
) -> None:
    data.pop(FINGERPRINT, None)  # only the tests read it
    if "alt" in about.get("image/png", {}):
        # MyST-NB names each image file after its hash.
        name = hashlib.sha256(base64.b64decode("".join(data["image/png"]))).hexdigest()
        alt_texts[name] = about["image/png"]["alt"]
    for key, css_class in MARKDOWN_CLASSES.items():
        if about.get(key):
            text = "".join(data["text/markdown"])
            if key == "check" and (terms := about[key]["terms"]):
                # The blank lines make what lies between the tags Markdown again.
                text = (
                    f"<details><summary>\n\n{text}\n\n</summary>\n\n{terms}\n\n</details>"
                )
            data["text/markdown"] = f"::::{{div}} {css_class}\n\n{text}\n::::"
    html = "".join(data.get("text/html", ""))
    if "iclnb-still" in html and "text/markdown" in data:
        del data["text/html"]  # a live panel, whose Markdown is meant for the web
    elif "iclnb-still" in html:
        # All pages share one copy of the explorers' script, and none has a Run menu.
        html = html.partition(web_view.ASSETS)[0]
        data["text/html"] = html.replace(
            HINT, "A still picture, until the controls have loaded."
        )


def add_alt_texts(app: Sphinx, doctree: nodes.document) -> None:
    alt_texts = app.env.temp_data.get("alt_texts", {})
    for image in doctree.findall(nodes.image):
        if alt := alt_texts.get(Path(image["uri"]).stem):
            image["alt"] = alt
            image["classes"].append("no-scaled-link")


def finish_page(
    app: Sphinx, pagename: str, template: str, context: dict[str, Any], _: Any
) -> None:
    if "body" in context:
        body = STEP_LABEL.sub(
            r'<strong class="step step-\2">\1</strong>', context["body"]
        )
        # A line may break on either side of a formula, so its punctuation moves inside it.
        context["body"] = INLINE_MATHS.sub(r"\2\1\3\5\4", body)
    macros = app.env.metadata.get(pagename, {}).get("tex_macros")
    if macros:
        script = f"(window.MathJax ??= {{}}).tex = {json.dumps({'macros': macros})};"
        app.add_js_file(None, body=script, priority=900)
    scripts = context["script_files"]
    scripts[:] = [s for s in scripts if not UNUSED.search(f"{s.filename}{s.attributes}")]


def add_explorer_assets(app: Sphinx) -> None:
    static = Path(app.outdir, "_static")
    static.mkdir(parents=True, exist_ok=True)
    (static / "explorer.js").write_text(web_view.script(), "utf-8")
    (static / "explorer.css").write_text(web_view.style(), "utf-8")
    app.add_js_file("explorer.js")
    app.add_css_file("explorer.css")


def setup(app: Sphinx) -> dict[str, Any]:
    app.set_html_assets_policy("always")  # an explorer may hold a page's only maths
    app.connect("builder-inited", add_explorer_assets)
    app.connect("source-read", prepare_source, priority=50)  # before others change it
    app.connect("doctree-read", add_alt_texts)
    app.connect("html-page-context", finish_page, priority=900)
    return {"parallel_read_safe": True}
