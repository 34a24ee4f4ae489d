"""A figure goes into a paper as it is."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from matplotlib.figure import Figure

from iclops.report.figures.canvas import Canvas, Results
from iclops.report.figures.losses import loss_figure
from iclops.report.figures.ticks import scale_values, tick_at_values
from iclops.report.settings import Look
from iclops.systems.report.figures import draw


def drawn(name, **look):
    """Errors of 5 / √m, and floors that fall as n to the power −1.5."""
    errors = {"transformer": 5, "untrained": 50, "least_squares": 1e-15}
    metrics = pd.DataFrame(
        {"method": method, "metric": metric, "value": value * (1 + seed / 10), "seed": seed}
        | {"train_prompt_length": n, "test_prompt_length": m}
        for seed in range(2)
        for n in (200, 2000)
        for m in (1000, 2000, 4000, 64000)
        for method, size in errors.items()
        for metric, value in (
            ("relative_error", size / m**0.5),
            ("floor_mse", n**-1.5),
            ("prompt_mse", 1 / m),
        )
    ).assign(shift="none", group="all", norm="l2")
    figure = draw(name, Results(metrics, ["train_prompt_length"], {}, {}, [], [], [], Look(**look)))
    figure.figure.draw_without_rendering()
    return figure.figure


@pytest.mark.parametrize(("width", "inches"), [(None, 6.5), ("Column", 3.25), (5, 5)])
def test_every_sweep_point_is_compared_and_the_legend_is_apart(width, inches):
    figure = drawn("methods", width=width)
    assert figure.get_figwidth() == inches
    assert [ax.get_title() for ax in figure.axes] == ["n = 200", "n = 2,000"]
    (legend,) = figure.subfigs[0].legends
    box = legend.get_window_extent()
    assert 0 <= box.x0 < box.x1 <= figure.bbox.x1
    for ax in figure.axes:
        assert not box.overlaps(ax.get_tightbbox())
        assert 1e-3 < ax.get_ylim()[0] < 5 / 64000**0.5  # least squares does not stretch it


def test_keys_choose_the_methods_and_their_words():
    look = {"methods": ["untrained", "transformer"], "labels": {"transformer": "Ours"}}
    figure = drawn("methods", font_size=10, **look)
    texts = figure.subfigs[0].legends[0].get_texts()
    assert [text.get_text().strip() for text in texts] == ["Untrained model", "Ours"]
    assert texts[0].get_fontsize() == figure.axes[0].get_xticklabels()[0].get_fontsize() == 10


def test_a_spike_of_the_loss_is_marked_and_does_not_flatten_the_rest():
    history = np.geomspace(1, 0.01, 1000)
    history[500] = 1e30
    drawing = loss_figure([{}], [{"history": history}], Look(), {})
    assert drawing.figure.axes[0].get_ylim() == pytest.approx((0.01, 1))
    assert "off the scale" in drawing.caption


def test_a_rate_shows_its_fitted_slope():
    assert drawn("rates").axes[0].get_title() == "Fitted slope −1.50; theory −2"


@example(-0.3, 1.2, 1)  # from 0.5 to 8
@example(-0.95, 0.62, 1)  # from 0.11 to 0.47
@example(2.3, 4.5, -1)  # linear up to 1,000
@given(st.floats(-20, 5), st.floats(0, 12), st.sampled_from([1, 0, -1]))
def test_the_ticks_enclose_the_data(exponent, decades, sign):
    values = [sign * 10**exponent, 10 ** (exponent + decades)]
    ax = Figure().subplots()
    ax.plot(values)
    scale_values([ax])
    ticks = ax.get_yticks()
    assert 2 <= len(ticks) <= 8
    slack = 1e-9 * max(map(abs, values))
    assert ticks[0] <= min(values) + slack
    assert max(values) - slack <= ticks[-1]


@pytest.mark.parametrize("values", [[1, 2, 4, 31, 32], [8, 9, 10], range(1000, 1040), [0, 1e-5, 1]])
def test_both_end_values_are_labelled_and_no_labels_overlap(values):
    canvas = Canvas(Look(), [3])
    for ax in canvas.figure.axes:
        ax.plot(values[:2], [1, 2])  # the line may stop short of the last value, as a loss does
        tick_at_values(ax, values)
    canvas.drawing("a", "").figure.draw_without_rendering()
    assert {values[0], values[-1]} <= set(ax.get_xticks())
    assert values[-1] <= ax.get_xlim()[1]
    boxes = [label.get_window_extent() for label in ax.get_xticklabels()]
    assert not any(left.overlaps(right) for left, right in pairwise(boxes))


def test_a_colour_bar_has_no_tick_that_would_read_as_a_minus_sign():
    figure = Canvas(Look(), [1]).figure
    (ax,) = figure.axes
    bar = figure.colorbar(ax.imshow([[-1, 1]]), ax=ax)
    assert {line.get_markersize() for line in bar.ax.yaxis.get_ticklines()} == {0}
