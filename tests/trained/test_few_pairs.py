"""A learned prior as a user meets it: trained from a config, and given a few pairs."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import iclops
from iclops.cli.main import main
from iclops.systems.covariance import Covariates, Whitening
from iclops.systems.family import Systems
from iclops.systems.prior import fitting

DIM = 12
FIELD = {"field": "lognormal", "scale": 0.1}
PDE = {"family": "elliptic", "space": {"basis": "sine", "dim": DIM}, "diffusion": FIELD}
ROUGH = PDE | {"diffusion": FIELD | {"beta": 1}}
FRAME = Whitening.of(Systems.resolve(PDE), Covariates.resolve({"family": "smooth"}))

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def files(study):
    def systems(name, architecture="learned_prior", noise=0):
        return {
            "name": name,
            "kind": "systems",
            "tasks": PDE,
            "covariates": {"family": "smooth", "label_noise": noise},
            "model": {"architecture": architecture},
            "train": {"tasks": 1000},
        }

    found = study(systems("clean"), systems("layer", "one_layer"))
    with pytest.MonkeyPatch.context() as patch:
        lengths = fitting._calibration_lengths  # only those around the noisy prompts' 40 pairs
        patch.setattr(fitting, "_calibration_lengths", lambda law: lengths(law)[-4:-1])
        return found | study(systems("noisy", noise=1e-3))


@pytest.fixture(scope="module")
def model(files):
    return iclops.load(files["clean"])


def task(rng, count, family=PDE):
    """A prompt, queries and their solutions."""
    (matrix,) = Systems.resolve(family).sample(rng, 1)
    x = rng.standard_normal((count + 8, DIM)) @ FRAME.root.T
    y = np.linalg.solve(matrix, x.T).T
    return x[:count], y[:count], x[count:], y[count:]


def relative(answer, truth):
    return np.sqrt(FRAME.squared_norms(answer - truth) / FRAME.squared_norms(truth))


def rounded(values, digits=6):
    return np.vectorize(lambda value: float(f"{value:.{digits}g}"))(values)


@pytest.mark.parametrize(("count", "most"), [(1, 1e-2), (4, 1e-6), (DIM + 1, 1e-12)])
def test_a_few_pairs_solve_the_pde(model, rng, count, most):
    errors = []
    for _ in range(20):
        x, y, query, truth = task(rng, count)
        errors.append(relative(model.solve(x, y, query), truth))
    assert np.mean(errors) < most


@pytest.mark.parametrize("scale", [1e-100, 1, 1e100])
def test_enough_pairs_are_exact_on_any_matrix(model, rng, scale):
    operator, x = scale * rng.standard_normal((DIM, DIM)), rng.standard_normal((DIM + 1, DIM))
    np.testing.assert_allclose(model.solve(x, x @ operator, np.eye(DIM)), operator, rtol=1e-8)


@pytest.mark.parametrize(("name", "noise", "count"), [("clean", 0, 2), ("noisy", 1e-3, 40)])
def test_the_bound_covers_nine_in_ten(files, rng, name, noise, count):
    model, below, warned = iclops.load(files[name]), [], 0
    for _ in range(300):
        x, y, query, truth = task(rng, count)
        with warnings.catch_warnings(record=True, action="always") as said:
            prompted = model.condition(x, y + noise * rng.standard_normal(y.shape))
        warned += len(said)
        below.append(relative(prompted.solve(query), truth) <= prompted.errors(query))
    estimate, bound = np.mean(below, axis=(0, 2))
    assert warned <= 3
    assert 0.4 < estimate < 0.6
    assert 0.85 < bound < 0.95


@pytest.mark.parametrize(
    "saved",
    [
        rounded,
        lambda values: values.astype(np.float32),
        lambda values: values.round(9),
        lambda values: rounded(values) / 3,
    ],
    ids=["six digits", "float32", "nine decimals", "other units"],
)
@pytest.mark.parametrize("count", [6, DIM])
def test_the_bound_allows_for_the_digits_that_were_saved(model, rng, saved, count):
    ratios = []
    for _ in range(30):
        x, y, query, truth = task(rng, count)
        prompted = model.condition(saved(x), saved(y))
        ratios.append(relative(prompted.solve(query), truth) / prompted.errors(query).bound)
    assert np.mean(np.array(ratios) < 1) > 0.85
    assert np.median(ratios) > 0.1


@pytest.mark.parametrize("count", [6, DIM - 1])
def test_the_bound_covers_unit_vectors_given_unit_vectors(model, rng, count):
    covered, units = [], np.eye(DIM)
    for matrix in Systems.resolve(PDE).sample(rng, 30):
        truth, rows = np.linalg.inv(matrix).T, rng.permutation(DIM)[:count]
        prompted = model.condition(units[rows], truth[rows])
        covered.append(relative(prompted.solve(units), truth) <= prompted.errors(units).bound)
    assert np.mean(covered) > 0.9


def test_a_foreign_prompt_gets_a_warning_and_still_a_usable_answer(model, rng):
    errors = []
    for _ in range(20):
        x, y, query, truth = task(rng, 1, ROUGH)
        with pytest.warns(UserWarning, match="the prior cannot explain this prompt"):
            errors.append(relative(model.solve(x, y, query), truth))
    assert np.mean(errors) < 0.25


@pytest.mark.parametrize("count", [4, DIM])
@pytest.mark.parametrize("change", [lambda y: y[::-1], lambda y: 1000 * y, lambda y: -y])
def test_misplaced_or_misscaled_outputs_get_a_warning(model, rng, change, count):
    x, y, query, _ = task(rng, count)
    with pytest.warns(UserWarning, match="cannot explain"):
        model.solve(x, change(y), query)


def test_repeated_dependent_scaled_and_rounded_pairs_change_little(model, rng):
    x, y, query, truth = task(rng, 4)
    mixing = np.vstack([np.diag([1, 1e6, 1e-6, 1]), np.ones((2, 4)), np.zeros(4)])
    mixing = np.vstack([mixing, rng.standard_normal((30, 4))])
    answer = model.solve(mixing @ x, mixing @ y, query)
    assert relative(answer, model.solve(x, y, query)).max() < 1e-8
    assert (
        relative(model.solve(rounded(mixing @ x), rounded(mixing @ y), query), truth).max() < 1e-4
    )


@pytest.mark.parametrize("saved", [lambda v: rounded(v, 4), lambda v: v.round(6)])
def test_a_dependent_pair_of_few_digits_does_no_harm(model, rng, saved):
    errors = []
    for _ in range(10):
        x, y, query, truth = task(rng, 4)
        x, y = (saved(np.vstack([side, side[0] + side[1]])) for side in (x, y))
        errors.append([relative(model.solve(x[:m], y[:m], query), truth) for m in (4, 5)])
    alone, with_sum = np.mean(errors, axis=(0, 2))
    assert with_sum < 1.5 * alone < 2e-3


def test_inputs_that_were_chosen_with_few_digits_count_as_exact(model, rng):
    (matrix,), query = Systems.resolve(PDE).sample(rng, 1), task(rng, 1)[2]
    x = rng.standard_normal((5, DIM)).round(3)
    answer = model.solve(x, np.linalg.solve(matrix, x.T).T, query)
    assert relative(answer, np.linalg.solve(matrix, query.T).T).max() < 1e-6


def test_contradictions_and_empty_prompts_are_named(files, model, rng):
    x, y, query, _ = task(rng, 3)
    twice, other = np.vstack([x, x[1]]), np.vstack([y, 1.5 * y[1] + 0.05])
    for each in (model, iclops.load(files["noisy"])):
        with pytest.raises(iclops.IclopsError, match=r"contradict each other.* rows 2, 4\."):
            each.solve(twice, other, query)
    with pytest.raises(iclops.IclopsError, match="contradict each other"):
        model.solve(twice, np.vstack([y, 1.05 * y[1]]), query)
    for empty in ([], x[:0], 0 * x):
        with pytest.raises(iclops.IclopsError, match="is empty"):
            model.solve(empty, empty, query)
    with pytest.raises(iclops.IclopsError, match="outputs, row 2: y is zero but x is not"):
        model.solve(x, y * [[1], [0], [1]], query)
    with pytest.raises(iclops.IclopsError, match="inputs has 3 rows, but outputs has 2"):
        model.solve(x, y[:2], query)


def test_tensors_and_named_columns(model, rng):
    x, y, query, _ = task(rng, 2)
    expected = model.solve(x, y, query)
    assert torch.equal(model.solve(x, y, torch.tensor(query)), torch.tensor(expected))
    assert model.solve(x, y, query[0]).shape == (DIM,)
    x, y, query = (pd.DataFrame(v, columns=list("abcdefghijkl")) for v in (x, y, query))
    found = model.solve(x, y.iloc[:, ::-1], query.iloc[:, ::-1])
    np.testing.assert_allclose(found[:, ::-1], expected)


def test_a_known_right_hand_side_is_never_the_most_informative(model, rng):
    x, y, query, _ = task(rng, 2)
    prompted = model.condition(x, y)
    assert prompted.most_informative([1e6 * x[0], x[0] - x[1], 1e-9 * query[0], 0 * x[0]]) == 2
    with pytest.raises(iclops.IclopsError, match="over 1,000 rows"):
        prompted.most_informative(np.ones((1001, DIM)))
    with pytest.raises(iclops.IclopsError, match="none would teach anything"):
        model.condition(*task(rng, DIM)[:2]).most_informative(query)


def test_the_command_gives_each_bound_and_the_next_pair(files, model, rng, capsys):
    x, y, query, _ = task(rng, 2)
    for name, values in {"x": x, "y": y, "q": query, "c": np.vstack([x, query[0]])}.items():
        np.savetxt(f"{name}.csv", values, delimiter=",")
    words = [
        "--inputs",
        "x.csv",
        "--outputs",
        "y.csv",
        "--query",
        "q.csv",
        "--out",
        "a.csv",
        "--candidates",
        "c.csv",
    ]
    with warnings.catch_warnings(action="ignore"):
        main(["solve", str(files["clean"]), *words, "--errors", "e.csv"])
    printed, prompted = capsys.readouterr().out, model.condition(x, y)
    assert printed.count("with a 90% bound of") == 8
    assert "candidate 3 of c.csv" in printed
    np.testing.assert_allclose(pd.read_csv("a.csv"), prompted.solve(query))
    np.testing.assert_allclose(
        pd.read_csv("e.csv")[["estimate", "bound"]].T, prompted.errors(query)
    )
    for name, more, message in (
        ("clean", ["--errors", "c.csv"], "would overwrite the input"),
        ("clean", ["--errors", "./a.csv"], "the same file"),
        ("layer", [], "Only learned_prior"),
    ):
        with pytest.raises(SystemExit, match=message):
            main(["solve", str(files[name]), *words, *more])
    assert len(Path("c.csv").read_text().splitlines()) == 3
