"""Widgets that leave a still picture behind when their kernel is gone."""

import html
import os
from collections.abc import Iterator
from typing import Any

from iclnb.plotting.display import compact_png

WIDGET_MIME_TYPE = "application/vnd.jupyter.widget-view+json"
RUN_ALL = "choose Run ▸ Run All Cells"
HINT = f"A still picture. To bring it to life, {RUN_ALL}."

# A saved widget whose kernel is gone shows only an error. So the still picture is an output of its
# own, just before the widget's, and these rules let JupyterLab show one of the two. The first
# is for the classic Notebook and for Colab.
ONE_OF_THE_TWO = """<style>
:is(.output, #output-area):has(.iclnb-live) .iclnb-still,
.jp-OutputArea-child:has(.iclnb-still):has(+ .jp-OutputArea-child .iclnb-live),
.jp-OutputArea-child:has(.iclnb-has-widget) + .jp-OutputArea-child:not(:has(.iclnb-live))
{ display: none; }</style><span class="iclnb-has-widget"></span>"""


def is_live() -> bool:
    """Whether to show widgets: for a reader, or where ICLNB_BUILD is 0, but not where it is 1."""
    build = os.environ.get("ICLNB_BUILD")
    return build == "0" if build in ("0", "1") else has_reader()


def has_reader() -> bool:
    """Whether a person is at this kernel, and not a program that stores or tests the notebook."""
    from IPython import get_ipython

    kernel = getattr(get_ipython(), "kernel", None)
    # Only a front end with a person at it offers to answer `input()`.
    return kernel is not None and bool(kernel.get_parent().get("content", {}).get("allow_stdin"))


def still(picture: bytes | None, alt: str) -> str:
    """HTML for a picture and the hint, which JupyterLab shows even in an untrusted notebook."""
    if picture is None:
        return f'<div class="iclnb-still"><p><em>To use this panel, {RUN_ALL}.</em></p></div>'
    image = f'<img src="data:image/png;base64,{compact_png(picture)[0]}" alt="{html.escape(alt)}">'
    return f'<div class="iclnb-still">{image}<p><em>{HINT}</em></p></div>'


def display_live(widget: Any, bundle: dict[str, Any]) -> None:
    """Display the widget for as long as its kernel lives, and `bundle` ever after."""
    import ipywidgets
    from IPython.display import display

    box = ipywidgets.VBox([widget]).add_class("iclnb-live")
    # Written out, as ipywidgets 7, which Colab has, offers no method that returns it.
    view = {"version_major": 2, "version_minor": 0, "model_id": box.model_id}
    bundle = bundle | {"text/html": bundle["text/html"] + ONE_OF_THE_TWO}
    display(bundle, metadata={"live": True}, raw=True)
    display({WIDGET_MIME_TYPE: view, "text/html": "<span></span>"}, raw=True)


def show_live(widget: Any, *, otherwise: str) -> None:
    """Display an ipywidget under a kernel, and the Markdown `otherwise` on a web page.

    Until the cell is run, JupyterLab shows the widget's first ``Image`` as a still picture.
    """
    from IPython.display import display

    picture = still(next(_pictures(widget), None), "The panel before it is used")
    bundle = {"text/html": picture, "text/markdown": otherwise}
    if is_live():
        display_live(widget, bundle)
    else:
        display(bundle, raw=True)


def _pictures(widget: Any) -> Iterator[bytes]:
    if getattr(widget, "format", None) in ("png", "jpeg", "jpg") and widget.value:
        yield bytes(widget.value)
    for child in getattr(widget, "children", ()):
        yield from _pictures(child)
