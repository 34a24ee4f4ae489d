"""Users' text stays text."""

import csv
import io
import shutil
import subprocess

import pytest

from iclops.io.exports import as_csv
from iclops.report.latex import tables_latex

TEXT = "ε 猫 Ω é ą ő ð «a» 😀 ² \\input{x} 50% a_b $x$ #1 [a] --- ~^ \x07\n\n!`"


def latex_of(title, rows):
    rows = [[*row, "(2.71 ± 0.05)×10⁻⁵"] for row in rows]
    table = {"name": "a", "title": title, "header": ["class", "m"], "rows": rows, "keys": 1}
    return tables_latex("é_1", [table])


def test_a_spreadsheet_runs_no_cell():
    risky = ["=1+1", "@home", "+A1", "-2+3", " =1", "\t1", "\r=1"]
    harmless = ["-1", "-2.5e-3", "-2 ± 0.25", "a=b", "a\r=b"]
    header, row = csv.reader(io.StringIO(as_csv(risky, [[*harmless, -1.5]]), newline=""))
    assert (header, row) == ([f"'{cell}" for cell in risky], [*harmless, "-1.5"])


def test_greek_is_mathematics_and_other_letters_are_guarded():
    table = latex_of("ελΩ", [["猫"]])
    assert r"\caption{$\varepsilon$$\lambda$$\Omega$.}" in table
    assert r"\ifdefined\Umathcode 猫\else{[U+732B]}\fi" in table


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex with booktabs")
@pytest.mark.parametrize(
    ("count", "preamble"),
    [
        (None, r"\documentclass{article}\usepackage{booktabs,longtable}"),
        (1, r"\documentclass[twocolumn]{article}\usepackage{booktabs}"),
    ],
    ids=["long", "short in two columns"],
)
def test_pdflatex_sets_any_text(count, preamble, tmp_path):
    letters = "".join(map(chr, [*range(0x600), *range(0x1E00, 0x2300)]))
    rows = [[TEXT], *([letters[start : start + 100]] for start in range(0, len(letters), 100))]
    document = rf"{preamble}\begin{{document}}{latex_of(TEXT, rows[:count])}"
    (tmp_path / "a.tex").write_bytes(rf"{document}\listoftables\end{{document}}".encode())
    for _ in range(2):  # the second reads the caption back
        command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "a.tex"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True)
        assert done.returncode == 0, done.stdout[-500:]
