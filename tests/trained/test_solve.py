"""`solve` matches columns by name, and knows how good its answer is."""

import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import iclops
from iclops.cli.main import main
from iclops.systems.trained.self_check import self_check

DIM = 6
NAMES = list("abcdef")


@pytest.fixture(scope="module")
def files(study):
    def systems(name, family, train=(), **more):
        train = {"tasks": 500, "prompt_length": 2000, **dict(train)}
        tasks = {"family": family, "dim": DIM}
        return {"name": name, "kind": "systems", "tasks": tasks, "train": train} | more

    return study(
        systems("diverse", "rotated"),
        # From this start, the model fits its diagonal tasks and no others.
        systems("diagonal", "diagonal", {"start": "diagonal", "optimiser": "adam"}),
        systems("noisy", "rotated", covariates={"label_noise": 0.5}),
    )


def task(rng, count, queries=50):
    """A solution operator like the training ones, and right-hand sides."""
    axes = np.linalg.qr(rng.standard_normal((DIM, DIM)))[0]
    operator = axes / rng.uniform(1, 2, DIM) @ axes.T
    return operator, rng.standard_normal((count, DIM)), rng.standard_normal((queries, DIM))


def relative(answer, truth):
    return np.linalg.norm(answer - truth) / np.linalg.norm(truth)


@pytest.mark.parametrize(("name", "noise"), [("diverse", 0), ("noisy", 0.5)])
def test_a_sound_prompt_gets_no_warning(files, rng, name, noise):
    model = iclops.load(files[name])
    with warnings.catch_warnings(action="error"):
        for count in [300, 2000, 20_000] * 30:
            operator, x, query = task(rng, count, queries=1)
            model.solve(x, x @ operator + noise * rng.standard_normal(x.shape), query)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("name", "count", "noise", "tolerance"),
    [
        ("diverse", 2000, 0, 1e-6),
        ("diagonal", 2000, 0, 1e-6),
        ("diverse", 4, 0, 0.3),
        ("noisy", 100, 0.5, 0.5),
    ],
)
def test_the_estimate_is_the_true_error(files, rng, name, count, noise, tolerance):
    model, (operator, x, query) = iclops.load(files[name]), task(rng, count)
    y = x @ operator + noise * rng.standard_normal(x.shape)
    answer = model.solve(x, y, query)
    estimate = self_check(model.whitening, x, y, query, answer).error
    assert estimate == pytest.approx(relative(answer, query @ operator), rel=tolerance)


def test_a_poor_answer_comes_with_its_cause(files, rng):
    operator, x, query = task(rng, 5000)
    flat = x * [1, 1, 1, 1, 1, 0]
    swap = np.roll(np.eye(DIM), 1, axis=0)
    for name, inputs, outputs, cause in [
        ("diverse", x, np.tanh(x @ operator), "no linear map explains"),
        ("diverse", x, (x @ operator)[::-1], "in other rows"),
        ("diagonal", x, x @ swap, "the task is unlike"),
        ("diverse", flat, flat @ operator, "do not span"),
        ("diverse", 2 * x, 2 * x @ operator, "covariance is far"),
        ("diverse", x[:9], x[:9] @ operator, "9 pairs are few"),
    ]:
        with pytest.warns(UserWarning, match=cause):
            iclops.load(files[name]).solve(inputs, outputs, query)
    with pytest.raises(iclops.IclopsError, match="not finite"):
        iclops.load(files["diverse"]).solve(1e200 * x, 1e200 * x, query)


def test_columns_are_matched_by_name(files, rng, capsys):
    model, (operator, x, query) = iclops.load(files["diverse"]), task(rng, 2000)
    answer = model.solve(x, x @ operator, query)
    inputs, named = pd.DataFrame(x, columns=NAMES), pd.DataFrame(query, columns=NAMES)
    outputs = pd.DataFrame(x @ operator, columns=["=1+1", *"uvwyz"])
    shuffled = named[NAMES[::-1]].rename(columns=str.upper).assign(remark="text")
    np.testing.assert_allclose(model.solve(inputs, outputs, shuffled), answer)
    np.testing.assert_allclose(model.solve(inputs, outputs, named[NAMES[::-1]].iloc[0]), answer[0])
    reversed_outputs = outputs.set_axis(NAMES, axis=1)[NAMES[::-1]]
    np.testing.assert_allclose(model.solve(inputs, reversed_outputs, named), answer[:, ::-1])
    with pytest.raises(iclops.IclopsError, match=r"query: its columns .* cannot be matched"):
        model.solve(inputs, outputs, named.set_axis(list("bacdez"), axis=1))

    for name, table in {"x.csv": inputs, "y.csv": outputs, "q.csv": shuffled}.items():
        table.to_csv(name, index=False)
    options = ["--inputs", "x.csv", "--outputs", "y.csv", "--query", "q.csv", "--out", "a.csv"]
    main(["solve", str(files["diverse"]), *options])
    assert Path("a.csv").read_text().startswith("'=1+1,u,v,w,y,z\n")
    np.testing.assert_allclose(pd.read_csv("a.csv"), answer)
    said = capsys.readouterr()
    printed = float(re.search(r"Estimated error: ([\d.]+)%", said.out)[1])
    assert printed == pytest.approx(100 * relative(answer, query @ operator), rel=0.05)
    assert said.err.splitlines()[2].endswith("(A, B, C, D, E, F); passed over column remark")


def test_frames_and_tensors_of_other_kinds(files, rng, notes):
    model, (operator, x, query) = iclops.load(files["diverse"]), task(rng, 2000)
    y = x @ operator
    answer = model.solve(x, y, query)
    shuffled = pd.DataFrame(query)[[2, 0, 1, 5, 4, 3]].convert_dtypes()
    np.testing.assert_array_equal(model.solve(pd.DataFrame(x), y, shuffled), answer)
    named = pd.DataFrame(x, columns=NAMES)
    model.solve(named, y, pd.DataFrame(query, columns=list("uvwxyz")))
    assert "by position" in notes[0]
    with pytest.raises(iclops.IclopsError, match="holds the inputs too"):
        model.solve(named, named.join(pd.DataFrame(y, columns=list("uvwxyz"))), query)
    with pytest.raises(iclops.IclopsError, match=r"too large for torch\.float16"):
        model.solve(x, 1e6 * y, torch.tensor(query).half())
