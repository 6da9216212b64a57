"""Densities as SVG. The page sets their labels, so no name passes through matplotlib's fonts or mathtext."""

import io
import re
from collections.abc import Sequence
from typing import Any

from markupsafe import Markup

PEOPLE: dict[str, Any] = {"facecolor": "#d3dde8", "edgecolor": "#3f5873", "linewidth": 1, "linestyle": "solid"}
TWINS: dict[str, Any] = {"facecolor": "none", "edgecolor": "#b93a1e", "linewidth": 1.6, "linestyle": (0, (2.5, 1))}


def density_svg(people: Sequence[float], twins: Sequence[float]) -> Markup:
    """Two histograms on equal bins, filled and dashed. The drawing stretches to fit its box."""
    # Imported here, so that printing an audit's sentences does not load matplotlib.
    from matplotlib.backends.backend_svg import FigureCanvasSVG
    from matplotlib.figure import Figure
    from matplotlib.patches import StepPatch
    from matplotlib.transforms import Affine2D

    figure = Figure(figsize=(5, 2), frameon=False)
    top = 1.06 * max(*people, *twins) or 1.0
    transform = Affine2D().scale(1 / len(people), 1 / top) + figure.transFigure
    for shares, style in ((people, PEOPLE), (twins, TWINS)):
        figure.add_artist(StepPatch(shares, range(len(shares) + 1), transform=transform, clip_on=False, **style))
    text = io.StringIO()
    FigureCanvasSVG(figure).print_svg(text)
    return _inline(text.getvalue())


def _inline(document: str) -> Markup:
    """Keep only the paths: ids would clash between charts, the date would vary, and the style would leak."""
    box = re.findall(r'viewBox="[^"]*"', document)[0]
    paths = " ".join("".join(re.findall(r"<path [^>]*/>", document)).split())
    return Markup(f'<svg {box} preserveAspectRatio="none" aria-hidden="true">{paths}</svg>')
