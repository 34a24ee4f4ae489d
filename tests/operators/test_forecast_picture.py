"""The picture of a forecast shows the frames where they are, and users' text as it is."""

import numpy as np
import pytest
from matplotlib.figure import Figure

from iclops.core.labels import Axis, Labels
from iclops.core.scores import Errors
from iclops.operators.report.forecast import draw_forecast

ERRORS = Errors(0.01 * np.arange(1.0, 7), np.array([0.1, 0.2, 0.4, 0.8, np.inf, np.inf]))


@pytest.fixture
def drawn(tmp_path, monkeypatch):
    def draw(frames, labels, errors=ERRORS, equation=None, name="forecast.png"):
        figures, save = [], Figure.savefig
        monkeypatch.setattr(
            Figure, "savefig", lambda f, *a, **k: figures.append(f) or save(f, *a, **k)
        )
        draw_forecast(tmp_path / name, frames[:4], frames[4:], labels, errors, equation)
        assert [path.name for path in tmp_path.iterdir()] == [name]
        return figures[0]

    return draw


def test_a_line_is_drawn_against_its_own_times_and_places(drawn):
    frames = np.random.default_rng(0).normal(size=(10, 8, 2))
    time, x = Axis("t", 5 + 2.0 * np.arange(4), "s"), Axis("x", np.arange(8.0)[::-1], "m")
    figure = drawn(frames, Labels(("h", r"$\oops$"), time, (x,), ("m", "")))
    image, profiles = figure.subfigs[0].axes[:2]
    assert image.get_ylim() == (4, 24)
    assert image.lines[0].get_ydata()[0] == 12
    assert (image.get_xlabel(), profiles.get_ylabel()) == ("x (m)", "h (m)")
    np.testing.assert_array_equal([p.get_ydata() for p in profiles.lines], frames[3::2, :, 0])
    (panel,) = figure.subfigs[2].axes
    assert panel.get_yscale() == "log"
    np.testing.assert_allclose(panel.lines[1].get_ydata(), [10, 20, 40, 80, np.nan, np.nan])
    assert "none from step 5" in panel.lines[1].get_label()


def test_planes_share_one_scale_and_have_x_across(drawn):
    frames = np.random.default_rng(0).normal(size=(10, 8, 5, 1))
    panels = drawn(frames, Labels.plain(2, 1), name="forecast.pdf").subfigs[0].axes[:4]
    shown = frames[3::2, ..., 0]
    for panel, plane in zip(panels, shown, strict=True):
        np.testing.assert_array_equal(panel.collections[0].get_array(), plane.T)
        assert panel.collections[0].get_clim() == (shown.min(), shown.max())


def test_a_long_equation_fits_even_with_one_step_and_no_bound(drawn):
    equation = r"u_t = $\oops$" + " − 0.0123 u u_xx" * 20
    unknown = Errors(np.array([np.inf]), np.array([np.inf]))
    figure = drawn(np.ones((5, 8, 1)), Labels.plain(1, 1), unknown, equation, "forecast.svg")
    assert " ".join(figure.get_suptitle().split()) == equation
    assert figure.texts[0].get_window_extent().x1 < figure.bbox.x1
