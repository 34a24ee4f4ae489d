"""The look of every figure: a light grid, and colours that the colour-blind can tell apart."""

from typing import Any

from matplotlib.colors import to_rgb
from matplotlib.rcsetup import cycler

_PALETTE = "0173b2 de8f05 029e73 d55e00 cc78bc ca9161 fbafe4 949494 ece133 56b4e9"  # seaborn's
COLOURS = [to_rgb(f"#{code}") for code in _PALETTE.split()]

STYLE: dict[Any, Any] = {
    # Users' names are text, never TeX. Fonts are embedded in the form that publishers ask for.
    "text.parse_math": False, "pdf.fonttype": 42, "font.family": "DejaVu Sans",
    "axes.titley": 1.0,  # or each drawing would search for the titles' heights
    "axes.titlepad": 4, "axes.grid": True, "axes.axisbelow": True, "axes.edgecolor": ".8",
    "axes.linewidth": 1, "axes.prop_cycle": cycler(color=COLOURS),
    "grid.color": ".8", "grid.linewidth": 0.5,
    "lines.linewidth": 1.2, "lines.markersize": 4.8, "lines.solid_capstyle": "round",
    "patch.edgecolor": "white", "patch.force_edgecolor": True, "patch.linewidth": 0.8,
    # Colour bars turn their ticks on, and beside a number a tick reads as a minus sign.
    "xtick.bottom": False, "xtick.major.size": 0, "xtick.major.pad": 4.8,
    "ytick.left": False, "ytick.major.size": 0, "ytick.major.pad": 4.8,
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.color", "ytick.color"], ".15"),
}  # fmt: skip
