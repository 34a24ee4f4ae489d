import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from iclops.operators.batch import Batch
from iclops.operators.layout import Layout
from iclops.operators.views import averaged

LAYOUTS = [Layout((7,)), Layout((6,), 2, 2), Layout((5, 4)), Layout((5, 4), 3, 3)]


@given(st.sampled_from(LAYOUTS), st.sets(st.sampled_from(["shift", "reflect", "negate"])))
def test_a_method_that_has_the_symmetries_keeps_its_answer(layout, symmetries):
    def pointwise(batch):
        product = (batch.inputs * batch.outputs).sum(axis=1, keepdims=True)
        return batch.query * product * batch.conditions

    *values, known = np.random.default_rng(0).standard_normal((4, 2, 4, *layout.input_shape))
    batch = Batch(layout, *values, conditions=known)
    for most in (2, 4):
        np.testing.assert_allclose(averaged(pointwise, symmetries, most)(batch), pointwise(batch))


@pytest.mark.parametrize(
    ("symmetry", "expected"),
    [("negate", [0, 0, 0, 0, 0]), ("reflect", [2, 0, 0, 0, 2]), ("shift", [1, 0, 1, 1, 1])],
)
def test_an_error_at_one_point_is_spread_by_the_given_symmetry_alone(rng, symmetry, expected):
    def flawed(batch):
        return batch.query + np.array([4, 0, 0, 0, 0])[:, None]

    prompt = rng.standard_normal((3, 1, 1, 5, 2))
    error = averaged(flawed, (symmetry,))(Batch(Layout((5,), 2, 2), *prompt)) - prompt[2]
    np.testing.assert_allclose(error[0, 0].T, [expected, expected], atol=1e-12)
