"""Put figures, tables and widgets into a notebook in a form that the book can build and test."""

import base64
import io
from collections.abc import Iterable, Sequence
from typing import Any

from matplotlib.figure import Figure
from PIL import Image
from tabulate import tabulate

from iclnb.plotting import fingerprint

WIDGET_MIME_TYPE = "application/vnd.jupyter.widget-view+json"
SCREEN_DPI = 100


def to_png(figure: Figure, dpi: float = 1.5 * SCREEN_DPI) -> bytes:
    """Render a figure as PNG, for example as the value of an ``ipywidgets.Image``."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=dpi, pil_kwargs={"compress_level": 1})
    return buffer.getvalue()


def show(figure: Figure, *, alt: str, caption: str = "", tolerance: float = 0.005) -> None:
    """Display a figure in a notebook, and close it.

    `alt` describes the picture to those who cannot see it, and `caption` is Markdown. The book's
    tests fail if the plotted data later move by more than `tolerance` times the length of an axis.
    """
    from IPython.display import display
    from matplotlib import pyplot

    if not alt.strip():
        raise ValueError("alt is empty; say in a sentence what the figure shows.")
    # A palette of 256 colours looks the same and takes a third of the space.
    image = Image.open(io.BytesIO(to_png(figure, dpi=2 * SCREEN_DPI))).convert("RGB")
    buffer = io.BytesIO()
    image.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(buffer, "png")
    bundle = {
        "image/png": base64.b64encode(buffer.getvalue()).decode(),
        "text/plain": alt,
        fingerprint.MIME_TYPE: fingerprint.of_figure(figure, tolerance),
    }
    pyplot.close(figure)
    display(bundle, metadata={"image/png": {"width": image.width // 2, "alt": alt}}, raw=True)
    if caption:
        display({"text/markdown": caption}, metadata={"caption": True}, raw=True)


def table(
    rows: Iterable[Any], headers: Sequence[str] = (), formats: str | Sequence[str] | None = "z.3f"
) -> Any:
    """A Markdown table, to be the value of a notebook's cell.

    Each row is a sequence, under `headers`, or a dict whose keys are the headers. `formats` is one
    format for all floats, or one for each column. With None, text such as "1.50" stays as it is.
    """
    from IPython.display import Markdown

    rows = [row if isinstance(row, dict) else list(row) for row in rows]
    style = {"disable_numparse": True} if formats is None else {"floatfmt": formats}
    return Markdown(tabulate(rows, list(headers) or "keys", tablefmt="pipe", **style))


def show_live(widget: Any, *, otherwise: str) -> None:
    """Display an ipywidget under a kernel, and the Markdown `otherwise` where there is none."""
    from IPython.display import display

    display({WIDGET_MIME_TYPE: widget_view(widget), "text/markdown": otherwise}, raw=True)


def widget_view(widget: Any) -> dict[str, Any]:
    """The entry of an output that makes Jupyter show this widget."""
    return widget._repr_mimebundle_()[WIDGET_MIME_TYPE]
