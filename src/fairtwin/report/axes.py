"""What every matplotlib picture shares. Only modules that are imported on demand may import this one."""

import io
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

NAVY, RED, GREY, PALE, GRID = "#1f3a5a", "#b8391f", "#6b7886", "#f1f4f7", "#e3e8ed"
# A text takes `parse_math` as it is made, so a user's `$` stays text after this style has ended.
STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "fairtwin", "text.parse_math": False, "font.size": 9}


def new_figure(width: float, height: float) -> Figure:
    """One that a notebook shows."""
    from matplotlib import pyplot  # it chooses a backend, which a file needs none of

    return pyplot.figure(figsize=(width, height))


def inches(axes: Axes) -> tuple[float, float]:
    box = axes.bbox.transformed(axes.figure.dpi_scale_trans.inverted())
    return box.width, box.height


def image_of(figure: Figure, form: str, dots: float = 150) -> bytes:
    """An "svg", "png" or "pdf" image that is the same on every day."""
    undated = {"svg": {"Date": None, "Creator": None}, "pdf": {"CreationDate": None}}.get(form)
    figure.savefig(image := io.BytesIO(), format=form, dpi=dots, metadata=undated)
    return image.getvalue()
