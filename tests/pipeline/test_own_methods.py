"""Users' networks and baselines that misbehave, or that differ from the built-in ones."""

from pathlib import Path

import numpy as np
import pytest

import iclops
from support import (
    blank_figures,
    run_here,
    tiny_operators,
    tiny_systems,
    tiny_transport,
    tiny_two_sided,
)

OWN = """
import numpy as np, torch, iclops

def grows(inputs, outputs, query):
    return 1e15 * query.astype(float)

def gives_nan(inputs, outputs, query):
    return np.nan * query

def breaks_down(inputs, outputs, query):
    return query @ np.linalg.inv(np.zeros((query.shape[1],) * 2))

def checks_its_values(inputs, outputs, query):
    return np.asarray_chkfinite(np.nan * query)

class Noise(iclops.OperatorFamily):
    def trajectory(self, rng, count):
        return rng.standard_normal((count, 8))

class Own(iclops.OperatorModel):
    network: str
    def build(self, layout):
        return globals()[self.network]()

class Copier(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.zeros(()))
    def forward(self, inputs, outputs, query):
        return self.gain * query.flatten(0, 1).roll(-1, 0).view(query.shape)

class Smoothing(iclops.OperatorFamily):
    def trajectory(self, rng, count):
        factors = np.exp((-0.3j - 0.01) * np.arange(5) * np.arange(count)[:, None])
        return np.fft.irfft(np.fft.rfft(rng.standard_normal(9)) * factors, 9)

class Fourier(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.modes = torch.nn.Parameter(0.1 * torch.randn(5, 5, dtype=torch.cfloat))
    def forward(self, inputs, outputs, query):
        return torch.fft.irfft(torch.fft.rfft(query) @ self.modes, 9)
"""
DIVERGING = ["own.py:gives_nan", "own.py:breaks_down", "own.py:checks_its_values"]


@pytest.fixture
def results(planned):
    def of(experiment):
        Path("own.py").write_text(OWN)
        with blank_figures("*.pdf"):
            run_here(planned(experiment))
        return iclops.results("results/mine").query("group == 'all'")

    return of


@pytest.mark.parametrize(
    ("tiny", "metric"),
    [
        (tiny_systems, "relative_error"),
        (tiny_transport, "l2_uvp"),
        (tiny_two_sided, "l2_uvp"),
        (tiny_operators, "relative_error"),
    ],
)
def test_a_baseline_that_diverges_gets_an_infinite_error_and_nothing_more(results, tiny, metric):
    before = results(tiny())
    found = results(tiny(test=tiny()["test"] | {"baselines": DIVERGING}))
    is_lost = found.method.isin(["gives_nan", "breaks_down", "checks_its_values"])
    assert found.value[~is_lost].tolist() == before.value.tolist()
    errors = found[is_lost & (found.metric == metric)].groupby("method").value.min()
    assert errors.tolist() == [np.inf] * 3
    assert "<td>∞</td>" in Path("results/mine/report.html").read_text()


def test_a_rollout_is_scored_until_it_diverges(results):
    test = {"tasks": 4, "rollout": 4, "prompt_length": 2, "baselines": "own.py:grows"}
    found = results(tiny_operators(test=test)).query("metric == 'relative_error'")
    assert np.isinf(found.query("method == 'grows'").value).tolist() == [False, False, True, True]
    assert np.isfinite(found.query("method != 'grows'").value).all()


def own(network, family, **train):
    return tiny_operators(
        tasks={"family": f"own.py:{family}"},
        model={"architecture": "own.py:Own", "network": network},
        train={"tasks": 100, "steps": 150, "rate": 0.05} | train,
    )


def test_a_network_cannot_copy_an_answer_from_the_next_query(results):
    """Nothing predicts white noise, so a loss below 1 could come from a leak alone."""
    found = results(own("Copier", "Noise"))
    assert found.query("metric == 'training_loss'").value.min() > 0.95


@pytest.mark.parametrize("optimiser", ["adam", "muon"])
def test_a_network_with_complex_weights_learns_and_is_stored_whole(results, optimiser):
    found = results(own("Fourier", "Smoothing", optimiser=optimiser))
    errors = found.query("metric == 'relative_error'").groupby("method").value.max()
    assert errors["transformer"] < 0.01 < 0.5 < errors["untrained"]
