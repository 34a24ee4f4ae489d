"""What the shipped model answers, where the truth is known."""

import numpy as np
import ot
import pandas as pd
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import iclops
from iclops.transport.classical import gaussian_map
from iclops.transport.measures import class_gap, label_accuracy
from support import ROOT, clusters

MODEL = iclops.pretrained("transport")


def distance(found, truth):
    """In spreads of a cluster, for each column."""
    return np.sqrt(np.mean((np.asarray(found) - truth) ** 2))


def test_it_is_small_and_comes_from_its_config():
    (experiment,) = yaml.safe_load((ROOT / "config/two-sided.yaml").read_text())["experiments"]
    assert MODEL.path.stat().st_size < 5e6
    for section in ("model", "train"):
        assert experiment[section].items() <= MODEL.description[section].items()


def test_transport_finds_the_map_between_gaussians(rng):
    root = np.array([[2, 0.5, 0], [0.5, 1, 0.2], [0, 0.2, 0.5]])
    source, noise = rng.standard_normal((2, 1000, 3))
    truth, target = source @ root + 4, noise @ root + 4
    best = distance(gaussian_map(source, target, source, 1e-6), truth)
    assert distance(MODEL.transport(target, source), truth) < 1.5 * best < 0.3


def test_weighted_transport_follows_pots_exact_plan(rng):
    source, target = rng.standard_normal((2, 800, 2))
    a, b = np.exp(-source[:, 1] / 2), np.exp(target[:, 0] * 0.8)
    plan = ot.emd(a / a.sum(), b / b.sum(), ot.dist(source, target))
    exact = plan @ target / plan.sum(axis=1, keepdims=True)
    found = MODEL.transport(target, source, source_weights=a, target_weights=b)
    assert distance(found, exact) < 0.2 < 0.5 < distance(MODEL.transport(target, source), exact)


@pytest.mark.parametrize("count", [400, 12_000])
@pytest.mark.parametrize("name", ["transport", "align"])
@pytest.mark.filterwarnings("ignore:.*the map is made from")
def test_weights_tilt_a_gaussian_as_a_shift_does(rng, name, count):
    """N(0, 1) with the weights exp(x / 2) is N(1/2, 1)."""
    source, target = rng.standard_normal((2, count, 3))
    weights = np.exp(-source[:, 1] / 2), np.exp(target[:, 0] / 2)
    move = getattr(MODEL, name)
    found = move(
        target + 0.5, source, source[:99], source_weights=weights[0], target_weights=weights[1]
    )
    np.testing.assert_allclose((found - source[:99]).mean(axis=0), [1, 1, 0.5], atol=0.2)


@pytest.mark.parametrize("name", ["transport", "align"])
def test_equal_weights_and_rows_without_weight_change_nothing(rng, name):
    move, (source, target) = getattr(MODEL, name), rng.standard_normal((2, 100, 3))
    weights = np.r_[np.full(100, 7.0), np.zeros(20)]
    found = move(np.vstack([target, 50 + target[:20]]), source, target_weights=weights)
    np.testing.assert_allclose(found, move(target, source), atol=1e-4)


@pytest.mark.parametrize(
    ("ours", "theirs", "shift"),
    [
        ([0.8, 0.15, 0.05], [0.1, 0.3, 0.6], 1),
        ([0.4, 0.3, 0.3], [0.6, 0.4, 0], 1),
        ([1, 0, 0], [0.3, 0.3, 0.4], 1),
        ([0.6, 0.4, 0], [0, 0.5, 0.5], 0.7),
        ([0.6, 0.3, 0.1], [0.2, 0.3, 0.5], 100),
    ],
)
def test_a_shift_is_removed_whatever_the_shares(rng, ours, theirs, shift):
    (clean, kinds), (target, _) = clusters(rng, ours, 600), clusters(rng, theirs, 500)
    found, matched = MODEL.align(target, source=clean + shift, return_matched=True)
    assert distance(found, clean) < 0.25
    assert np.mean(matched == (np.array(theirs)[kinds] > 0)) > 0.98


def test_gains_and_a_shift_of_each_cluster_are_removed(rng):
    (clean, kinds), (target, _) = (
        clusters(rng, p, 2000) for p in ([0.6, 0.2, 0.2], [0.2, 0.3, 0.5])
    )
    source = clean * [1.3, 0.8, 1, 1.2, 0.8] + rng.normal(0, 0.7, (3, 5))[kinds]
    assert distance(MODEL.align(target, source), clean) < 0.2 < 0.7 < distance(source, clean)


def test_other_shares_alone_are_no_batch_effect_as_they_are_for_transport(rng):
    (source, _), (target, _) = clusters(rng, [0.8, 0.2], 800), clusters(rng, [0.3, 0.7], 800)
    assert distance(MODEL.align(target, source), source) < 0.1
    assert distance(MODEL.transport(target, source), source) > 2


@given(st.integers(2, 200), st.sampled_from([1, 2, 7]), st.sampled_from([1e-12, 1, 1e12]))
def test_aligning_ignores_order_and_follows_the_units(count, dim, scale):
    rng = np.random.default_rng([count, dim])
    source, target = rng.standard_normal((count, dim)), rng.standard_normal((50, dim)) + 0.5
    query = np.vstack([source, -np.ones(dim)])
    source[0] = target[0] = -1  # no column is kept from being negative
    sides = (scale * (rng.permutation(side) - 99) for side in (target, source))
    found = MODEL.align(*sides, scale * (query - 99), force=True, scale_columns=False) / scale + 99
    expected = MODEL.align(target, source, query, force=True, scale_columns=False)
    assert distance(found, expected) < 1e-3


def test_repeated_rows_constant_columns_and_a_wild_row_do_no_harm(rng):
    (clean, _), (target, _) = clusters(rng, [0.7, 0.3], 400), clusters(rng, [0.4, 0.6], 400)
    source = np.column_stack([clean + 1, np.full(400, 2.0)])
    source[0, 0] = 1e7
    target = np.column_stack([np.repeat(target, 3, axis=0), np.full(1200, 3.0)])
    found = MODEL.align(target, source, scale_columns=False)
    assert distance(found[1:, :5], clean[1:]) < 0.2
    assert (found[:, 5] == 3).all()
    np.testing.assert_allclose(MODEL.align(np.ones((9, 2)), np.ones((5, 2))), 1, atol=0.05)


@pytest.mark.parametrize("name", ["transport", "align"])
def test_columns_that_are_never_negative_stay_so(rng, name):
    source, target = rng.standard_normal((2, 300, 4))
    source[:, :3], target[:, :3] = np.abs(source[:, :3] + 1), target[:, :3].clip(0)
    found = getattr(MODEL, name)(target, source)
    assert found[:, :3].min() >= 0 > found[:, 3].min()


@pytest.mark.parametrize("name", ["transport", "align"])
def test_thousands_of_genes_are_reduced_and_restored(rng, name):
    rates, effect = rng.gamma(0.5, 4, (3, 2000)), np.exp(0.4 * rng.standard_normal(2000))
    kinds = np.arange(300) % 3
    source, target = (np.log1p(rng.poisson(rates[kinds] * gain)) for gain in (effect, 1))
    found = getattr(MODEL, name)(sparse.csr_array(target), sparse.csc_matrix(source))

    def gap(rows):
        return np.linalg.norm([(rows - target)[kinds == kind].mean(axis=0) for kind in range(3)])

    assert found.min() >= 0
    assert gap(found) < 0.5 * gap(source)
    own, kept = ((x[kinds == 0] - x[kinds == 0].mean(axis=0)).ravel() for x in (source, found))
    assert np.corrcoef(own, kept)[0, 1] > 0.8


def test_samples_with_nothing_in_common_are_refused_unless_forced(rng):
    source, target = clusters(rng, [0.5, 0.5], 300, 60)[0], rng.standard_normal((300, 5))
    with pytest.raises(iclops.IclopsError, match="source and target have nothing in common"):
        MODEL.align(target, source)
    with pytest.warns(UserWarning, match="nothing in common"):
        assert not MODEL.align(target, source, force=True, return_matched=True)[1].any()


def test_batches_go_to_the_largest_and_share_a_cluster_that_it_lacks(rng):
    shares = {"a": [0.5, 0.3, 0.2], "big": [0.5, 0.5, 0], "c": [0, 0, 1]}
    drawn = [clusters(rng, p, 500 if name == "big" else 400) for name, p in shares.items()]
    clean, kinds = (np.concatenate(parts) for parts in zip(*drawn, strict=True))
    batch = np.repeat(list(shares), [400, 500, 400])
    table = clean + pd.Series(batch).map({"a": 0.8, "big": 0, "c": -0.8}).to_numpy()[:, None]
    found, matched = MODEL.align_batches(table, batch, return_matched=True)
    np.testing.assert_array_equal(found[batch == "big"], table[batch == "big"])
    assert distance(found, clean) < 0.25
    assert np.mean(~matched == ((batch == "a") & (kinds == 2))) > 0.98
    assert distance(MODEL.align_batches(table, batch, "a"), clean + 0.8) < 0.25


def test_on_two_cell_lines_no_cell_changes_its_line(real_data):
    lines = np.load(real_data("cytometry") / "cell-lines.npz")
    for name in ("jurkat", "t293"):
        source, known = lines[f"{name}_x"], (lines["half_x"], lines["half_y"], lines[f"{name}_y"])
        found = MODEL.align(known[0], source)
        assert label_accuracy(found, *known) >= 0.99
        assert class_gap(found, *known) < 0.2 * class_gap(source, *known)
