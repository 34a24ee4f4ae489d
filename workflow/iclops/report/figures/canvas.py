"""A figure at its printed size: blocks of panels, each block with its legend beneath it."""

import json
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib as mpl
import pandas as pd
from matplotlib.animation import PillowWriter
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from iclops.core.weights import Arrays
from iclops.report.figures.style import STYLE
from iclops.report.figures.ticks import LETTER_WIDTH
from iclops.report.settings import WIDTHS, Look, figure_files
from iclops.report.wording import Words

_DPI = 200
_PAGE_HEIGHT = 8

mpl.rcParams.update(STYLE)


class Drawing(NamedTuple):
    name: str
    figure: Figure
    caption: str
    frames: Sequence[Callable[[], object]] = ()
    """For an animation: what turns the figure into each of its frames."""


class Lines(NamedTuple):
    """How an experiment's methods are drawn, in all of its figures."""

    by: tuple[str, ...] = ("method",)
    """The columns that tell one line from another."""
    styles: Mapping[str, int] = {}
    ceiling: float = inf
    """A value above this has diverged."""


@dataclass(frozen=True)
class Results:
    metrics: pd.DataFrame
    sweeps: list[str]
    shifts: dict[str, dict[str, Any]]
    """The changes that each shift makes, by section."""
    example: Arrays
    titles: list[str]
    columns: list[str]
    """The names of a table's columns, if it has any."""
    models: list[tuple[dict[str, Any], Path]]
    """The swept values and the file of each model of the first seed."""
    look: Look
    lines: Lines = field(default_factory=Lines)

    @property
    def words(self) -> Words:
        return Words(self.look.labels)


@dataclass
class Block:
    """Panels that share a legend."""

    area: SubFigure
    axes: list[Axes]
    words: Words
    lines: Lines
    legend: dict[str, Artist] = field(default_factory=dict)
    styles: dict[str, int] = field(default_factory=dict)
    """The number of each line's style, so that it has the same one in every panel."""
    remarks: list[str] = field(default_factory=list)
    """Sentences for the caption."""


class Canvas:
    def __init__(
        self,
        look: Look,
        counts: Sequence[int],
        *,
        aspect: float = 0.78,
        narrowest: float = 2.0,
        across: int | None = None,
        lines: Lines = Lines(),  # noqa: B008
    ) -> None:
        """One block for each of the `counts` of panels.

        A row has `across` panels at most, and none narrower than `narrowest` inches in type of 8
        points. `aspect` is a panel's height over its width.
        """
        size = look.font_size
        mpl.rc("font", size=size)
        for group in ("axes", "xtick", "ytick"):
            mpl.rc(group, labelsize=size)
        mpl.rcParams.update({"axes.titlesize": size, "legend.fontsize": size})
        self.width = look.width or WIDTHS["column" if max(counts) == 1 else "page"]
        self._letter = LETTER_WIDTH * look.font_size / 72
        fitting = max(1, int(self.width / (narrowest * look.font_size / 8)))
        most = min(max(counts), across or fitting, fitting)
        rows = [-(-count // most) for count in counts]
        self.columns = max(-(-count // each) for count, each in zip(counts, rows, strict=True))
        self._panel = self.width / self.columns
        natural = min(aspect * self._panel, 3.2 * max(1, aspect / 2)) + size / 40
        # Many rows get lower, so that they fit a page if they can.
        fitted = max(min(natural, _PAGE_HEIGHT / sum(rows) - 0.4), min(natural, size / 5))
        self._height = look.panel_height or fitted
        self._heights = [self._height * each for each in rows]
        self.figure = Figure((self.width, sum(self._heights)), dpi=_DPI, layout="constrained")
        self._grid = self.figure.add_gridspec(len(counts), 1, height_ratios=self._heights)
        self.blocks = []
        for index, count in enumerate(counts):
            area = self.figure.add_subfigure(self._grid[index])
            grid = area.add_gridspec(rows[index], self.columns, hspace=0.07)
            axes = [area.add_subplot(grid[place]) for place in range(count)]
            self.blocks.append(
                Block(area, axes, Words(look.labels), lines, styles=dict(lines.styles))
            )

    def drawing(self, name: str, caption: str) -> Drawing:
        for index, block in enumerate(self.blocks):
            self._drop_repeated_labels(block.axes)
            self._heights[index] += self._wrap_titles(block.axes) + self._add_legend(block)
        self._grid.set_height_ratios(self._heights)
        self.figure.set_figheight(sum(self._heights))
        remarks = dict.fromkeys(remark for block in self.blocks for remark in block.remarks)
        return Drawing(name, self.figure, " ".join([caption, *remarks]))

    def _drop_repeated_labels(self, axes: list[Axes]) -> None:
        for place in reversed(range(len(axes))):
            ours, left = axes[place], axes[place - 1]
            if place % self.columns and ours.get_ylabel() == left.get_ylabel():
                ours.set_ylabel("")
                if ours.get_ylim() == left.get_ylim():
                    ours.tick_params(labelleft=False)

    def _wrap_titles(self, axes: list[Axes]) -> float:
        """Gives the height that the titles' further lines take."""
        across, upright = (
            max(9, int(self._panel / self._letter) - 4),
            int(self._height / self._letter) - 3,
        )
        for ax in axes:
            ax.set_title(_wrapped(ax.get_title(), across))
            ax.set_xlabel(_wrapped(ax.get_xlabel(), across))
            ax.set_ylabel(_wrapped(ax.get_ylabel(), upright))
        lines = max(ax.get_title().count("\n") for ax in axes)
        return lines * -(-len(axes) // self.columns) * 2.2 * self._letter

    def _add_legend(self, block: Block) -> float:
        """In as many columns as fit, beneath the panels. Gives its height."""
        if not block.legend:
            return 0.0
        # The space keeps a name that starts with an underscore in the legend.
        room = int(self.width / self._letter) - 8
        labels = [f" {_wrapped(label, room)}" for label in block.legend]
        fitting = self.width / self._letter / (min(map(len, labels)) + 4)
        columns = min(len(labels), int(fitting))
        while True:
            columns = -(-len(labels) // -(-len(labels) // max(1, columns)))  # even out the rows
            legend = block.area.legend(
                list(block.legend.values()),
                labels,
                loc="outside lower center",
                ncols=columns,
                frameon=False,
                columnspacing=1.2,
                handletextpad=0.2,
                labelspacing=0.3,
            )
            box = legend.get_window_extent()
            if columns == 1 or box.width < 0.97 * self.width * _DPI:
                return box.height / _DPI
            legend.remove()
            columns -= 1


def _wrapped(text: str, letters: int) -> str:
    """Lines are not broken beside an equals sign."""
    lines = (line.replace(" = ", "\xa0=\xa0") for line in text.split("\n"))
    parts = (textwrap.fill(line, max(letters, 6), max_lines=6, placeholder="…") for line in lines)
    return "\n".join(parts).replace("\xa0", " ")


def save_all(folder: Path, drawings: Iterable[Drawing]) -> None:
    captions = {}
    for name, figure, caption, frames in drawings:
        captions[name], files = caption, [folder / file for file in figure_files(name)]
        if frames:
            with (writer := PillowWriter(fps=2)).saving(figure, files[0], _DPI / 2):
                for show in frames:
                    show()
                    writer.grab_frame()
                    figure.set_layout_engine("none")
            continue
        figure.savefig(files[0], dpi=_DPI)
        figure.set_layout_engine("none")  # laid out already, and that is half the cost
        figure.savefig(files[1], dpi=_DPI, metadata={"CreationDate": None})
    (folder / "captions.json").write_text(json.dumps(captions))
