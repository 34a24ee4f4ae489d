import numpy as np
import pandas as pd
import pytest
from scipy import stats

from iclops.common.errors import IclopsError
from iclops.report.claims import judge, scaling_fit
from iclops.report.settings import Claim

LENGTHS = np.array([100, 200, 400, 800])


def metrics(slopes):
    """One seed a slope. The oracle's values are half the model's."""
    rows = [
        {
            "seed": seed,
            "method": method,
            "test_prompt_length": m,
            "value": share * float(m) ** slope,
        }
        for seed, slope in enumerate(slopes)
        for method, share in (("transformer", 1), ("oracle", 0.5), ("untrained", 4))
        for m in LENGTHS
    ]
    return pd.DataFrame(rows).assign(shift="none", group="all", metric="mmd2", stderr=0.0)


def judged(slopes, **keys):
    return judge(Claim(**{"claim": "c", "metric": "mmd2"} | keys), metrics(slopes))


@pytest.mark.parametrize(
    ("slopes", "verdict"),
    [
        ([-1.1, -1.12, -1.08], "holds"),
        ([-1.5, -1.52, -1.48], "differs"),
        ([-0.8, -1, -1.2], "inconclusive"),
    ],
)
def test_a_slope_is_judged_by_its_interval(slopes, verdict):
    found = judged(slopes, statistic="slope", against="test_prompt_length", near=-1)
    interval = stats.ttest_1samp(slopes, 0).confidence_interval()
    assert (found["low"], found["high"]) == pytest.approx(interval)
    assert found["verdict"] == verdict


def test_a_bound_takes_the_worst_row_and_the_best_rival():
    assert judged([-1, -1], at_most=0.005)["measured"] == 1 / 100
    assert judged([-1, -1], at_least=0.005)["measured"] == 1 / 800
    found = judged([-1, -2], over={"method": ["untrained", "or*"]}, at_most=1)
    assert (found["measured"], found["verdict"]) == (2, "differs")


def test_the_scaling_law_is_fitted_exactly():
    assert scaling_fit(LENGTHS, 3 / np.sqrt(LENGTHS) + 7 / LENGTHS + 2)[1] == pytest.approx(1)


def test_a_claim_about_nothing_is_an_error():
    with pytest.raises(IclopsError, match="no metric 'c2st'"):
        judged([-1, -1], metric="c2st", near=0)
    with pytest.raises(IclopsError, match="no row"):
        judged([-1, -1], where={"shift": "wider"}, near=0)
