import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import block_diag, null_space

from iclops.systems import diversity
from iclops.systems.covariance import Whitening
from iclops.systems.diversity import certify
from iclops.systems.diversity_warning import warning
from iclops.systems.family import Systems
from iclops.systems.one_layer.layer import OneLayer

CONSTANT_POTENTIAL = {"field": "piecewise", "cells": 1, "low": 10, "high": 20}


@pytest.mark.parametrize("dim", [6, 45])  # either side of the switch to the restricted form
def test_the_known_centralisers(rng, dim):
    pde = {"family": "elliptic", "space": {"dim": dim}}
    for tasks, expected in [
        ({"family": "rotated", "dim": dim}, 1),
        ({"family": "diagonal", "dim": dim}, dim),
        ({"family": "scalar", "dim": dim}, dim**2),
        (pde | {"potential": CONSTANT_POTENTIAL}, dim),
        (pde, 1),
    ]:
        found = certify(Systems.resolve(tasks).sample(rng, 30))
        assert found.centraliser_dimension == expected, tasks
        assert (found.gap > 0) == found.diverse == (expected == 1)


def test_a_tiny_gap_is_not_called_zero(rng):
    found = certify(Systems.resolve({"family": "elliptic"}).sample(rng, 129))
    assert found.diverse
    assert 1e-9 < found.gap < 1e-8
    assert "weakly" in warning(found.centraliser_dimension, found.gap)


@given(st.lists(st.integers(1, 3), min_size=1, max_size=3), st.integers(0, 99))
def test_against_the_null_space_of_the_commutators(blocks, seed):
    rng, dim = np.random.default_rng(seed), sum(blocks)
    left, right = np.eye(dim) + 0.2 * rng.standard_normal((2, dim, dim))
    stack = [
        block_diag(*(4 * np.eye(b) + rng.uniform(-1, 1, (b, b)) for b in blocks)) for _ in range(6)
    ]
    matrices = left @ np.array(stack) @ right
    products = np.linalg.solve(matrices[:-1], matrices[1:])
    commutators = np.vstack([np.kron(np.eye(dim), b.T) - np.kron(b, np.eye(dim)) for b in products])
    found = certify(matrices)
    assert found.centraliser_dimension == null_space(commutators, 1e-9).shape[1] == len(blocks)
    if dim > 1 and found.diverse:
        assert found.gap == pytest.approx(np.linalg.svdvals(commutators)[-2] ** 2 / 5)


def test_the_restricted_form_bounds_the_gap(rng, monkeypatch):
    matrices = 3 * np.eye(8) + rng.uniform(-1, 1, (20, 8, 8)) / 2
    exact = certify(matrices)
    monkeypatch.setattr(diversity, "EXACT_UP_TO", 4)
    bound = certify(matrices)
    assert bound.gap_is_bound
    assert bound.diverse
    assert bound.gap >= exact.gap
    # Every quotient of the form, and so the bound, is below its largest eigenvalue.
    products = np.linalg.solve(matrices[:-1], matrices[1:])
    commutators = np.vstack([np.kron(np.eye(8), b.T) - np.kron(b, np.eye(8)) for b in products])
    assert bound.gap <= np.linalg.norm(commutators, 2) ** 2 / len(products)


def test_single_precision_does_not_fake_diversity(rng):
    scaled = rng.uniform(1, 2, (20, 1, 1)) * (np.eye(4) + 0.1 * rng.standard_normal((4, 4)))
    assert certify(scaled.astype(np.float32)).centraliser_dimension == 16


def test_proposition_2_needs_the_corrected_order(rng):
    """P must commute with A₁⁻¹A₂. Commuting with A₁A₂⁻¹, as printed, is not enough."""
    first, second = 2 * np.eye(3) + rng.uniform(-1, 1, (2, 3, 3))
    whitening = Whitening(np.tril(rng.uniform(0.5, 1, (3, 3))), np.eye(3))

    def floor(p):
        q = (
            np.linalg.inv(whitening.root @ whitening.root.T)
            @ first
            @ np.linalg.inv(p)
            @ np.linalg.inv(first)
        )
        return OneLayer(p, q).risk(np.linalg.inv([first, second]), whitening).floor.max()

    assert floor(np.linalg.inv(first) @ second) < 1e-20
    assert floor(first @ np.linalg.inv(second)) > 1e-3


@pytest.mark.parametrize("condition", [10, 100, 1e4])
def test_nor_does_it_for_ill_conditioned_matrices(rng, condition):
    rotation = np.linalg.qr(rng.standard_normal((6, 6))).Q
    spectra = np.geomspace(1, condition, 6) * rng.uniform(1, 2, (40, 1, 6))
    assert certify((rotation * spectra @ rotation.T).astype(np.float32)).centraliser_dimension == 6
