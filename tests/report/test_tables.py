import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from iclops.report.latex import tables_latex
from iclops.report.numbers import SUPERSCRIPTS, number, with_spread
from iclops.report.tables import of_means
from iclops.report.wording import Words


def parsed(text):
    plain = text
    for sign, script in SUPERSCRIPTS.items():
        plain = plain.replace(chr(script), f"^{chr(sign)}")
    mantissa, _, exponent = plain.replace("−", "-").replace(",", "").partition("10^")
    mantissa = {"": "1", "-": "-1"}.get(mantissa, mantissa.removesuffix("×"))
    return float(f"{mantissa}e{exponent.replace('^', '') or 0}")


@given(st.floats(-9.9999, 9.9999).filter(lambda x: abs(x) >= 1), st.integers(-30, 30))
def test_a_typeset_number_keeps_three_digits(mantissa, exponent):
    value = mantissa * 10.0**exponent
    assert parsed(number(value)) == pytest.approx(value, rel=5.01e-3, abs=0)


def test_a_spread_shares_the_power_and_the_digits_of_its_mean():
    assert with_spread(2.714e-5, 5e-7) == "(2.71 ± 0.05)×10⁻⁵"
    assert with_spread(-0.02714, 0.0004) == "−0.0271 ± 0.0004"
    assert with_spread(16000, np.nan) == "16,000"


def test_a_table_has_spread_seeds_and_a_label_and_each_baseline_once():
    rows = pd.DataFrame(
        {"method": method, "train_rate": rate, "seed": seed, "value": size * (1 + seed) * 1e-5}
        for rate in (0.1, 0.2)
        for method, size in (("transformer", 10 * rate), ("oracle", 3))
        for seed in range(3)
    ).assign(metric="relative_error", test_prompt_length=1000)
    words = Words({"transformer": "Ours"})
    table = of_means("error", "Error", rows, ["method", "train_rate"], "test_prompt_length", words)
    assert table["header"] == ["Method", "Learning rate η", "m = 1,000"]
    assert table["rows"] == [
        ["Ours", "0.1", "(2.00 ± 1.00)×10⁻⁵"],
        ["Ours", "0.2", "(4.00 ± 2.00)×10⁻⁵"],
        ["Oracle", "", "(6.00 ± 3.00)×10⁻⁵"],
    ]
    latex = tables_latex("mine", [table])
    for part in (r"\label{tab:mine-error}", "over 3 seeds", r"$(6.00 \pm 3.00){\times}10^{-5}$"):
        assert part in latex


def test_a_large_table_is_split_and_loses_no_cell():
    header = ["Shift", "Method", "Layers", *(f"m = {m}" for m in range(5)), "long " * 30]
    rows = [
        [f"s{n // 7}", "Ours", "4", *(f"0.{n:02}{m} ± 0.001" for m in range(6))] for n in range(60)
    ]
    table = {"name": "a", "title": "A", "header": header, "rows": rows, "keys": 3}
    latex = tables_latex("mine", [table])
    assert all(latex.count(cell.replace("±", r"\pm")) == 1 for row in rows for cell in row[3:])
    parts = latex.split("\\endhead\n")[1:]
    assert len(parts) > 2
    assert all(part.startswith(r"\addlinespace") for part in parts)  # each says what its rows are
    assert "p{-" not in latex
