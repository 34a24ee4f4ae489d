"""The families of pairs, and the baselines on them."""

import hashlib
import os
import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import ot
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from iclops.core.errors import IclopsError
from iclops.core.groups import GroupedRows
from iclops.io import w2_benchmark
from iclops.transport.baselines.controls import NoPrompt
from iclops.transport.baselines.maps import GaussianPlugIn
from iclops.transport.classical import gaussian_map
from iclops.transport.families.groups import Groups
from iclops.transport.families.mixtures import Mixtures
from iclops.transport.family import Given
from iclops.transport.pairs.benchmark import benchmark_pair
from iclops.transport.pairs.random_pairs import random_pair
from iclops.transport.pairs.tasks import GroupPairs
from iclops.transport.report.figures import PUBLISHED
from scoring import mixtures, of_maps


def fitted(baseline, pairs):
    """The baseline as it stands beside a two-sided model."""
    extent = SimpleNamespace(one_source=False)
    return baseline.fit(
        SimpleNamespace(extent=extent, tasks=lambda split: replace(pairs, purpose=split))
    )


def assert_optimal(points, images):
    """POT's exact plan must cost no less than pairing each point with its own image."""
    cost = ot.dist(
        *((side - side.mean(axis=0)) / side.std(axis=0).max() for side in (points, images))
    )
    assert np.diag(cost).mean() == pytest.approx(ot.emd2([], [], cost), abs=1e-7)


@given(st.integers(0, 10**6), st.sampled_from([1, 2, 3, 20]), st.integers(1, 5), st.floats(0, 1))
def test_a_random_pairs_map_is_optimal(seed, dim, modes, nonlinearity):
    rng = np.random.default_rng(seed)
    assert_optimal(*random_pair(rng, dim, modes, nonlinearity).matched(rng, 100))


def test_nonlinearity_sets_how_far_the_map_is_from_linear():
    def unexplained(nonlinearity):
        family = Mixtures(family="mixtures", dim=4, nonlinearity=nonlinearity)
        trials = family.tasks("test", 0, Given()).draw(2, 10)
        return np.mean(
            [
                np.var(gaussian_map(t.query, t.truth, t.query, 1e-9) - t.truth)
                / t.truth.var(0).mean()
                for t in trials
            ]
        )

    assert unexplained(0) < 1e-9
    assert 1e-3 < unexplained(0.3) < unexplained(1) / 3


def test_the_two_sides_of_a_prompt_are_drawn_apart(rng):
    pairs = mixtures(dim=2)
    drawn = pairs.sample(np.random.default_rng(1), 2, rng, (30, 40))
    assert_optimal(drawn.source, drawn.truth)
    assert drawn.target.shape == (40, 2)
    assert ot.dist(drawn.target, drawn.truth).min() > 1e-12


@pytest.mark.parametrize(("dim", "published"), PUBLISHED["linear map"].items())
def test_the_linear_map_has_its_published_score_on_the_benchmark(dim, published, real_data, rng):
    pair = benchmark_pair(dim, w2_benchmark.read_potentials(real_data("w2-benchmark"), dim))
    points, images = pair.matched(rng, 2**14)
    assert images.var(axis=0).mean() == pytest.approx(1, abs=0.03)
    error = np.mean((gaussian_map(points, images, points, 1e-9) - images) ** 2)
    assert 100 * error / images.var(axis=0).mean() == pytest.approx(published, abs=0.7)
    assert_optimal(points[:100], images[:100])


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


def test_an_archive_is_opened_only_with_its_checksum_and_as_plain_weights(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.save({"weight": Trap()}, "2_v1.pt")
    with pytest.raises(IclopsError, match=r"2_v1\.pt: its checksum is not the published"):
        w2_benchmark.read_potentials(tmp_path, 2)
    digest = hashlib.sha256((tmp_path / "2_v1.pt").read_bytes()).hexdigest()
    monkeypatch.setattr(w2_benchmark, "_SHA256", dict.fromkeys(["2_v1.pt", "2_v2.pt"], digest))
    with pytest.raises(IclopsError, match=r"2_v2\.pt is missing"):
        w2_benchmark.read_potentials(tmp_path, 2)
    shutil.copy("2_v1.pt", "2_v2.pt")
    with pytest.raises(Exception, match="Weights only load failed"):
        w2_benchmark.read_potentials(tmp_path, 2)
    assert not (tmp_path / "sprung").exists()


def test_tuning_finds_the_ridge_that_few_points_in_many_dimensions_need():
    method = fitted(GaussianPlugIn(), mixtures(nonlinearity=0))
    for dim, most in ((2, 1.2), (30, 0.01)):
        trials = [replace(t, length=16) for t in mixtures(nonlinearity=0, dim=dim).draw(16, 8)]
        tuned, plain = (
            sum(np.var(move(t) - t.truth) / t.truth.var(axis=0).mean() for t in trials)
            for move in (method.answer, lambda t: gaussian_map(t.source, t.target, t.query, 1e-6))
        )
        assert tuned < most * plain


def batches(rng, purpose="test"):
    """Two labels, 4 apart. The second group is the first shifted by as much, and has fewer rows."""
    groups, labels = np.repeat([0, 1], [300, 200]), np.arange(500) % 2
    values = 4.0 * (groups + labels)[:, None] + 0.3 * rng.standard_normal((500, 1))
    family = Groups(family="groups", path=".", sources="a")
    rows = GroupedRows(values, groups, ["a", "b"], labels)
    return GroupPairs(
        rows, rows.pairs(family.sources, family.targets), family.scale_columns, 0, purpose
    )


def test_labels_are_carried_across_by_a_map_and_not_without_one(rng):
    pairs = batches(rng)
    methods = {each.name: fitted(each(), pairs) for each in (NoPrompt, GaussianPlugIn)}
    scores = of_maps(methods, pairs.draw(500, 1), 500)
    found = {
        score.method: score.estimate.value
        for score in scores
        if (score.metric, score.group) == ("label_accuracy", "a → b")
    }
    assert found == {"no_prompt": pytest.approx(0.5, abs=0.15), "gaussian_plugin": 1}


def test_scored_rows_are_in_no_prompt_training_or_tuning():
    test, tuning = (batches(np.random.default_rng(0), p) for p in ("test", "tuning"))
    (trial,), (other,) = test.draw(500, 1), tuning.draw(500, 1)
    trained = test.sample(np.random.default_rng(0), 1, np.random.default_rng(0), (500, 500))
    assert (len(trial.source), len(trial.query), len(trial.target)) == (240, 60, 160)
    scored = test.units.restore(np.concatenate([trial.query, trial.reference]))
    seen = [test.units.restore(x) for x in (trial.source, trial.target, *trained[:2])]
    seen += [tuning.units.restore(x) for x in (other.source, other.query, other.reference)]
    assert np.abs(scored - np.concatenate(seen).T).min() > 1e-9
