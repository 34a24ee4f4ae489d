"""The learned prior's posterior, against Gaussian conditioning written out in full."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from iclops.core.weights import prefixed
from iclops.systems import solvers as baselines
from iclops.systems.covariance import Covariates, Whitening
from iclops.systems.family import Systems
from iclops.systems.model import SystemTraining
from iclops.systems.prior import learning, posterior
from iclops.systems.prior.fitting import fit_prior
from iclops.systems.prior.pairs import Pairs
from iclops.systems.prior.posterior import Posterior
from iclops.systems.prior.prior import Prior, unpack
from iclops.systems.prior.solver import Calibration, PriorSolver
from iclops.systems.prompts import Prompts

DIM, RANK = 7, 5
BAND = (np.arange(DIM)[:, None] + [0, 1]) % DIM
FULL = np.arange(DIM)[None]
ROTATED = {"family": "rotated", "dim": 10, "low": 1, "high": 2}


def problem(rng, columns=FULL, on_matrix=False, noise=0.0):
    """A prior, its coordinates, and a square root of the covariance of its matrix's entries."""
    width = columns.shape[1]
    metric = np.eye(DIM) + 0.2 * rng.standard_normal((DIM, DIM))
    prior = Prior(
        on_matrix=np.array(on_matrix),
        columns=columns,
        mean=3.0 * (np.broadcast_to(columns, (DIM, width)) == np.arange(DIM)[:, None]),
        components=0.05 * rng.standard_normal((DIM, width, RANK)),
        metric=metric,
        remainder=rng.uniform(0.005, 0.02, DIM),
    )
    parts = [unpack(prior.components[..., k], columns).ravel() for k in range(RANK)]
    root = np.hstack([np.transpose(parts), np.kron(np.diag(prior.remainder), metric.T)])
    frame = Whitening(np.diag(rng.uniform(1, 2, DIM)), np.diag(rng.uniform(1, 2, DIM)), noise)
    return prior, frame, root


def drawn(rng, prior, root):
    deviation = root @ rng.standard_normal(root.shape[1])
    return unpack(prior.mean, prior.columns) + deviation.reshape(DIM, DIM)


def conditioned(prior, root, sources, targets, noise):
    mean, covariance = unpack(prior.mean, prior.columns).ravel(), root @ root.T
    design = np.vstack([np.kron(np.eye(DIM), source) for source in sources])
    seen = design @ covariance @ design.T + noise**2 * np.eye(len(design))
    gain = np.linalg.solve(seen, design @ covariance).T
    estimate = mean + gain @ (targets.ravel() - design @ mean)
    return estimate.reshape(DIM, DIM), covariance - gain @ design @ covariance


@pytest.mark.parametrize("columns", [FULL, BAND], ids=["dense", "sparse"])
@pytest.mark.parametrize(
    ("on_matrix", "noise", "length"),
    [(False, 0, 1), (False, 0, 5), (True, 0, 4), (False, 0.1, 3), (False, 0.1, DIM)],
)
def test_the_estimate_is_the_conditional_mean(rng, columns, on_matrix, noise, length):
    prior, frame, root = problem(rng, columns, on_matrix, noise)
    sources = rng.standard_normal((length, DIM))
    targets = sources @ drawn(rng, prior, root).T + noise * rng.standard_normal(sources.shape)
    x, y = (targets, sources) if on_matrix else (sources, targets)
    found = Posterior(prior, frame, Pairs.of(x, y, length, frame.root)).operator
    expected, _ = conditioned(prior, root, sources, targets, noise)
    np.testing.assert_allclose(np.linalg.inv(found) if on_matrix else found, expected, atol=1e-10)


@pytest.mark.parametrize("on_matrix", [False, True])
def test_the_variance_is_the_mean_squared_error_on_the_priors_own_tasks(rng, on_matrix):
    prior, frame, root = problem(rng, BAND, on_matrix)
    said, found = [], []
    for _ in range(400):
        matrix = drawn(rng, prior, root)
        operator = np.linalg.inv(matrix) if on_matrix else matrix
        x, query = rng.standard_normal((3, DIM)), rng.standard_normal((8, DIM))
        belief = Posterior(prior, frame, Pairs.of(x, x @ operator.T, 3, frame.root))
        said.append(belief.variances(query))
        found.append(frame.squared_norms(query @ (belief.operator - operator).T))
    assert np.mean(said) == pytest.approx(np.mean(found), rel=0.1)


def test_queries_in_blocks_get_the_same_variances(rng, monkeypatch):
    prior, frame, root = problem(rng)
    x, query = rng.standard_normal((2, 3, DIM))
    belief = Posterior(prior, frame, Pairs.of(x, x @ drawn(rng, prior, root).T, 3, frame.root))
    whole = belief.variances(query)
    monkeypatch.setattr(posterior, "_BLOCK", 1)
    np.testing.assert_allclose(belief.variances(query), whole)


@given(st.integers(0, 999), st.integers(1, DIM - 1), st.integers(0, 20), st.booleans())
def test_only_the_span_of_clean_pairs_matters_and_they_are_reproduced(seed, rank, more, on_matrix):
    rng = np.random.default_rng(seed)
    prior, frame, _ = problem(rng, BAND, on_matrix)
    operator = np.eye(DIM) + 0.1 * rng.standard_normal((DIM, DIM))  # unlike the prior's tasks
    x = rng.standard_normal((rank, DIM))
    mixed = rng.permutation(np.vstack([x, rng.standard_normal((more, rank)) @ x]))
    first, second = (
        Posterior(prior, frame, Pairs.of(rows, rows @ operator.T, len(rows), frame.root)).operator
        for rows in (x, mixed)
    )
    np.testing.assert_allclose(first, second, atol=1e-7)
    np.testing.assert_allclose(x @ first.T, x @ operator.T, atol=1e-9)


def test_noisy_pairs_overcome_a_wrong_prior(rng):
    prior, frame, _ = problem(rng, BAND, noise=0.1)
    sure = replace(prior, remainder=1e-9 * prior.remainder)
    operator, x = rng.standard_normal((DIM, DIM)), rng.standard_normal((10_000, DIM))
    y = x @ operator.T + 0.1 * rng.standard_normal(x.shape)
    found = Posterior(sure, frame, Pairs.of(x, y, len(x), frame.root)).operator
    np.testing.assert_allclose(found, operator, atol=5e-3)


def test_the_chosen_candidate_leaves_nearly_the_least_exact_risk(rng):
    prior, frame, root = problem(rng)
    frame = replace(frame, root=np.diag(3.0 ** -np.arange(DIM)))
    solver = PriorSolver(frame, prior, Calibration.guessed())
    x = rng.standard_normal((2, DIM))
    y = x @ drawn(rng, prior, root).T
    candidates = np.vstack([x[0], x.sum(axis=0), np.eye(DIM)[::-1]])
    weights = np.kron(frame.weight, frame.root.T)
    risks = []
    for candidate in candidates:
        sources = np.vstack([x, candidate])
        _, covariance = conditioned(prior, root, sources, 0 * sources, 1e-6)
        risks.append(np.trace(weights @ covariance @ weights.T))
    best = solver.most_informative(solver.condition(Pairs.of(x, y, 2, frame.root)), candidates)
    assert risks[best] < 1.05 * min(risks) < np.median(risks)


def fitted(family, tasks=2000):
    family = Systems.resolve(family)
    settings = SystemTraining(tasks=tasks, validation=0.2, prompt_length={"mix": [1, 4, 16]})
    return fit_prior(family, Whitening.of(family, Covariates.resolve({})), settings, seed=0)[0]


@pytest.fixture(scope="module")
def rotated():
    return fitted(ROTATED)


def coverage(solver, operators, inputs, queries):
    """The share of errors within the bound. The last two arguments draw the right-hand sides."""
    frame, covered = solver.whitening, []
    for operator in operators:
        x, query = inputs(), queries()
        belief = solver.condition(Pairs.of(x, x @ operator.T, len(x), frame.root))
        misses = frame.squared_norms(query @ (belief.operator - operator).T)
        errors = np.sqrt(misses / frame.squared_norms(query @ operator.T))
        covered.append(errors <= solver.errors(belief, query).bound)
    return np.mean(covered)


def factors(solver, belief, query):
    """Each bound over the posterior's own error."""
    sizes = solver.whitening.squared_norms(query @ belief.operator.T)
    return solver.errors(belief, query).bound / np.sqrt(belief.variances(query) / sizes)


def rotated_coverage(solver, rng, length, **shift):
    operators = np.linalg.inv(Systems.resolve(ROTATED | shift).sample(rng, 300))
    inputs, queries = (partial(rng.standard_normal, (count, 10)) for count in (length, 8))
    return coverage(solver, operators, inputs, queries)


@pytest.mark.parametrize("length", [1, 2])
def test_a_shift_too_small_for_a_warning_widens_the_bound(rotated, rng, length):
    assert 0.85 < rotated_coverage(rotated, rng, length) < 0.95
    assert rotated_coverage(rotated, rng, length, high=5) > 0.75


def test_the_surprise_that_few_training_tasks_leave_is_no_shift(rng):
    solver, widenings = fitted(ROTATED, tasks=100), []
    _, calibrated, _, usual_surprise = solver.calibration.at(8)
    for matrix in Systems.resolve(ROTATED).sample(rng, 30):
        x, query = rng.standard_normal((2, 8, 10))
        belief = solver.condition(Pairs.of(x, np.linalg.solve(matrix, x.T).T, 8, np.eye(10)))
        widenings.append(factors(solver, belief, query) / calibrated)
    assert usual_surprise > 1.5
    assert np.median(widenings) == pytest.approx(1)


def test_the_bound_allows_for_rounding_on_the_prompts_own_inputs(rotated, rng):
    operators = np.linalg.inv(Systems.resolve(ROTATED).sample(rng, 20))
    x = rng.standard_normal((4, 10))
    assert coverage(rotated, operators, x.copy, x.copy) > 0.9


@pytest.mark.parametrize("unusual", ["unit inputs", "bump inputs", "unit queries"])
def test_low_factors_of_an_older_file_are_kept_from_unusual_right_hand_sides(rng, unusual):
    prior, frame, root = problem(rng)
    low = {"lengths": [1], "median": [0.1], "ninetieth": [0.2], "most_surprise": [np.inf]}
    stored = prefixed("prior", vars(prior)) | prefixed("calibration", low)
    solver = PriorSolver.restore({name: np.array(v) for name, v in stored.items()}, frame)

    def draw(kind):
        if kind == "usual":
            return rng.standard_normal((3, DIM)) @ frame.root.T
        offsets = np.arange(DIM) - rng.permutation(DIM)[:3, None]
        return np.exp(-2.0 * offsets**2) if kind == "bump" else 1.0 * (offsets == 0)

    kind, role = unusual.split()
    kinds = (kind, "usual") if role == "inputs" else ("usual", kind)
    operators = [drawn(rng, prior, root) for _ in range(100)]
    assert coverage(solver, operators, *(partial(draw, each) for each in kinds)) > 0.75
    assert coverage(solver, operators, *[partial(draw, "usual")] * 2) < 0.25


def test_the_bound_covers_a_misfit_on_unit_vectors_that_passed_for_noise(rng):
    prior, frame, _ = problem(rng)
    sure = replace(prior.cut_to(0), remainder=1e-9 * prior.remainder)
    x = np.eye(DIM)[:4]
    y = 3 * x + 1e-6 * rng.standard_normal(x.shape)
    solver = PriorSolver(frame, sure, Calibration.guessed())
    belief = solver.condition(Pairs.of(x, y, 4, frame.root).noisier(np.array([[0], [1e-12]])))
    errors = np.sqrt(frame.squared_norms(x @ belief.operator.T - y) / frame.squared_norms(y))
    assert errors.min() > 1e-8
    assert np.all(errors < solver.errors(belief, x).bound)


def test_noise_as_small_as_that_of_float64_leaves_the_bound_calibrated(rotated, rng):
    (matrix,), x = Systems.resolve(ROTATED).sample(rng, 1), rng.standard_normal((4, 10))
    pairs = Pairs.of(x, np.linalg.solve(matrix, x.T).T, 4, rotated.whitening.root)
    query = x[:1] + 1e-11 * x[1:2, ::-1]  # so near an input that the noise matters
    small, large = (
        factors(rotated, rotated.condition(pairs.noisier(noise)), query)
        for noise in (share**2 * pairs.kinds_of_noise()[0] for share in (2e-13, 1e-9))
    )
    assert small < 2 < large


def test_matrices_of_changing_patterns_are_stored_whole_until_the_limit(rng, monkeypatch):
    matrices = rng.standard_normal((6, DIM, DIM)) * (rng.random((6, DIM, DIM)) < 0.05)
    columns, entries = learning.stacked(np.split(matrices, 3))
    assert entries.shape[1] < DIM
    np.testing.assert_array_equal(
        [unpack(e, columns) for e in np.moveaxis(entries, 2, 0)], matrices
    )
    monkeypatch.setattr(learning, "MOST_ENTRIES", 3 * DIM**2)
    assert learning.stacked(np.ones((5, 2, DIM, DIM))).entries.shape == (DIM, DIM, 4)


@pytest.mark.parametrize("family", [{"family": "rotated"}, {"family": "elliptic"}])
def test_the_blocks_are_the_training_tasks(family, monkeypatch):
    monkeypatch.setattr(Systems, "_block_size", 100)
    tasks = Systems.resolve(family)
    blocks = list(tasks._blocks(np.random.default_rng(0), 700, test=False))
    np.testing.assert_allclose(
        np.concatenate(blocks), tasks.sample(np.random.default_rng(0), 700), atol=1e-9
    )


def test_no_prompt_has_the_mean_and_the_risk_of_the_closed_form(rng):
    tasks = Systems.resolve({"family": "rotated", "dim": 4, "low": 1, "high": 2})
    mean = baselines.no_prompt(tasks, 20_000, seed=0)
    # For λ ~ U(1, 2), 1/λ has the mean log 2 and the mean square 1/2.
    np.testing.assert_allclose(mean.operator, np.log(2) * np.eye(4), atol=3e-3)
    frame = Whitening.of(tasks, Covariates.resolve({}))
    risk = mean.risk(np.linalg.inv(tasks.sample(rng, 20_000)), frame)
    assert risk.floor.mean() / risk.truth.mean() == pytest.approx(1 - 2 * np.log(2) ** 2, rel=0.02)


def test_the_fit_about_the_mean_is_its_least_change(rng):
    mean, operator = rng.standard_normal((2, DIM, DIM))
    x = rng.standard_normal((3, DIM))
    fit = baselines.Fixed(mean).corrected_by(baselines.least_squares)
    found = fit(Prompts.from_samples(x, x @ operator.T), np.eye(DIM)[None])[0]
    np.testing.assert_allclose(found, mean.T + np.linalg.lstsq(x, x @ (operator - mean).T)[0])


@pytest.mark.parametrize(("length", "noise"), [(3, 2), (30, 2), (3, 20)])
def test_the_tuned_penalty_is_the_bayesian_one(rng, length, noise):
    frame = Whitening(np.eye(DIM), np.eye(DIM), noise=noise)
    penalty = baselines._best_penalty(rng.standard_normal((8000, DIM, DIM)), frame, 0, length)
    assert penalty == pytest.approx(frame.noise**2 / length, rel=0.25)  # the grid's spacing
