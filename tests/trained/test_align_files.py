"""`iclops align` and `iclops transport` with no model, on the files that their users have."""

import sys
from pathlib import Path

import anndata
import flowio
import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from scipy import sparse

import iclops
from iclops.cli.main import main
from support import ROOT, clusters

MARKERS = ["CD3", "CD4", "CD8", "CD19", "CD56"]
MODEL = iclops.pretrained("transport")


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda words: main(words.split())


@pytest.fixture
def cells(rng):
    """The batch `b` is shifted by 1, and alone has cells of the type 2."""
    parts = clusters(rng, [0.3, 0.7, 0], 300), clusters(rng, [0.5, 0.2, 0.3], 200, shift=1)
    values, kinds = (np.concatenate(each) for each in zip(*parts, strict=True))
    table = pd.DataFrame(values, columns=MARKERS)
    table.insert(0, "barcode", [f"{row:05}" for row in range(500)])
    table.insert(2, "lab", np.repeat(["a", "b"], [300, 200]))
    return table.assign(code=kinds, genotype=np.array(["+/+", "NA", 'a, "b"'])[kinds])


def check_aligned(found, cells):
    moves = np.asarray(found, float) - cells[MARKERS].to_numpy()
    assert np.abs(moves + (cells.lab == "b").to_numpy()[:, None]).mean() < 0.15


def as_text(file):
    return pd.read_csv(file, dtype=str, keep_default_na=False)


def test_a_table_of_batches_keeps_its_other_columns_and_marks_the_unmatched(run, cells, capsys):
    cells.to_csv("cells.csv", index=False)
    run("align --source cells.csv --batch LAB --out out.csv --picture out.png")
    found, others = as_text("out.csv"), ["barcode", "lab", "code", "genotype"]
    assert list(found) == [*cells, "matched"]
    pd.testing.assert_frame_equal(found[others], as_text("cells.csv")[others])
    check_aligned(found[MARKERS], cells)
    assert ((found.matched == "0") == (cells.code == 2)).mean() > 0.99
    lone = (found.matched == "0").sum()
    assert f"Aligned b to a: {lone} of 200 rows found no counterpart" in capsys.readouterr().out
    assert np.asarray(Image.open("out.png").convert("L")).std() > 20


def test_two_tables_match_by_name_and_parquet_keeps_its_types(run, cells):
    cells = cells.set_index("barcode").assign(
        day=pd.Timestamp("2026-01-31"), alive=True, note="=1+1"
    )
    source = cells[cells.lab == "b"].astype({"code": "category"})
    source.to_parquet("b.parquet")
    cells[cells.lab == "a"][MARKERS[::-1]].to_csv("a.csv", sep=";", decimal=",", index=False)
    run("align --source b.parquet --target a.csv --out out.parquet")
    found = pd.read_parquet("out.parquet")
    expected = pd.read_parquet("b.parquet").drop(columns=MARKERS)
    pd.testing.assert_frame_equal(found.drop(columns=[*MARKERS, "matched"]), expected)
    check_aligned(found[MARKERS], source)
    run("align --source b.parquet --target a.csv --out out.csv")
    assert set(as_text("out.csv").genotype) == set(source.genotype)
    assert set(as_text("out.csv").note) == {"'=1+1"}  # no formula is made of it
    assert list(as_text("out.csv").barcode) == list(source.index)


@pytest.mark.parametrize("words", ["--columns CD? CD??", "--carry depth", "--columns 2,4,5,6,7"])
def test_options_choose_the_columns(run, cells, rng, words):
    cells.assign(depth=rng.random(500) * (1 + 5 * (cells.lab == "b"))).to_csv("t.csv", index=False)
    run(f"align --source t.csv --batch lab --out out.csv {words}")
    check_aligned(as_text("out.csv")[MARKERS], cells)
    assert as_text("out.csv").depth.equals(as_text("t.csv").depth)


def test_python_answers_with_the_type_that_it_was_given(cells):
    source, target = cells[cells.lab == "b"], cells[cells.lab == "a"]
    found = MODEL.align(target, source, carry="code")
    pd.testing.assert_frame_equal(found.drop(columns=MARKERS), source.drop(columns=MARKERS))
    check_aligned(found[MARKERS], source)
    tensor = MODEL.align(target[MARKERS].to_numpy(), torch.tensor(source[MARKERS].to_numpy()))
    np.testing.assert_allclose(tensor.numpy(), found[MARKERS])
    assert isinstance(MODEL.transport(target[MARKERS], source[MARKERS]), np.ndarray)
    queried = MODEL.align(target, source, source.iloc[:3, ::-1])
    np.testing.assert_allclose(queried[MARKERS], found[MARKERS][:3], atol=1e-4)


def test_what_describes_the_rows_is_carried_whatever_its_name(cells, rng):
    codes = {name: rng.integers(4, size=500) for name in "abcdefg"}
    described = cells.assign(
        age=np.where(cells.lab == "a", 34.5, 61.2), Time=rng.random(500), **codes
    )
    described.loc[7, "a"] = np.nan
    found = MODEL.align_batches(described, "lab")
    pd.testing.assert_frame_equal(found.drop(columns=MARKERS), described.drop(columns=MARKERS))
    check_aligned(found[MARKERS], cells)


def test_a_series_is_matched_by_its_index_and_columns_may_be_one(cells, rng):
    shuffled, weights = cells.sample(frac=1, random_state=0), pd.Series(rng.random(500))
    found = MODEL.align_batches(
        shuffled, cells.lab, columns=pd.Index(MARKERS), source_weights=weights
    )
    expected = MODEL.align_batches(cells.assign(k=weights), "lab", source_weights="k")
    np.testing.assert_allclose(found.sort_index()[MARKERS], expected[MARKERS], atol=1e-4)
    with pytest.raises(iclops.IclopsError, match="has another index"):
        MODEL.align_batches(cells, cells.lab.set_axis(cells.barcode))
    with pytest.raises(iclops.IclopsError, match="no column to move"):
        MODEL.align_batches(cells, "lab", columns=[])
    with pytest.raises(iclops.IclopsError, match="did you mean 'columns'"):
        MODEL.align_batches(cells, "lab", colums="CD3")
    vector = MODEL.align(cells.CD3[:300], cells.CD3[300:])
    assert (vector.name, vector.index[0]) == ("CD3", 300)


@pytest.mark.parametrize("prefix", ["", "cell-"])
def test_row_names_of_r_and_an_index_of_pandas_are_kept(run, cells, prefix):
    table = cells[MARKERS].set_axis([f"{prefix}{7 * row + 2}" for row in range(500)])
    options = {"sep": "\t", "index_label": False} if prefix else {}
    table[:300][MARKERS[::-1]].to_csv("a.txt", **options)
    table[300:].to_csv("b.txt", **options)
    run("align --source b.txt --target a.txt --out out.csv")
    check_aligned(as_text("out.csv")[MARKERS], cells[300:])
    assert list(as_text("out.csv").iloc[:, 0]) == list(table.index[300:])


def test_a_table_with_the_header_that_pandas_gives_to_an_array(run, cells):
    for name, rows in (("a.csv", cells[:300]), ("b.csv", cells[300:])):
        pd.DataFrame(rows[MARKERS].to_numpy()).to_csv(name, index=False)
    run("align --source b.csv --target a.csv --out out.csv")
    check_aligned(as_text("out.csv")[["x1", "x2", "x3", "x4", "x5"]], cells[300:])


def test_an_arrays_column_that_counts_the_rows_stays_with_a_warning(rng, notes):
    source = np.column_stack([np.arange(40), rng.standard_normal(40)])
    np.testing.assert_array_equal(MODEL.transport(source + 9, source)[:, 0], source[:, 0])
    assert "warning: source: column 1 counts the rows" in notes[0]
    assert MODEL.transport(source + 9, source, columns=[0, 1])[:, 0].mean() > 27


def test_transport_carries_ids_and_takes_shares_as_weights(run, rng):
    source, target = (pd.DataFrame(rng.standard_normal((300, 2)), columns=["u", "v"]) for _ in "ab")
    source.insert(0, "cell_id", np.arange(1, 301))
    source.to_csv("a.csv", index=False)
    target.assign(weight=np.exp(target.u)).iloc[:, ::-1].to_csv("b.csv", index=False)
    run("transport --source a.csv --target b.csv --out c.parquet --picture c.svg")
    found = pd.read_parquet("c.parquet")
    assert list(found) == ["cell_id", "v", "u"]
    assert found.cell_id.equals(source.cell_id)
    assert found.u.mean() == pytest.approx(np.average(target.u, weights=np.exp(target.u)), abs=0.15)


def annotated(cells):
    obs = cells[["barcode", "lab", "genotype"]].set_index("barcode").astype({"lab": "category"})
    values = cells[MARKERS].to_numpy(np.float32)
    data = anndata.AnnData(sparse.csr_matrix(values), obs, pd.DataFrame({"gene": True}, MARKERS))
    data.layers["scaled"], data.obsm["X_pca"], data.uns["who"] = values, values.copy(), "us"
    return data


@pytest.mark.parametrize("words", ["", "--layer scaled", "--embedding X_pca"])
def test_an_h5ad_file_is_written_back_with_one_matrix_changed(run, cells, words):
    annotated(cells).write_h5ad("cells.h5ad")
    run(f"align --source cells.h5ad --batch lab --out out.h5ad {words}")
    found, given = anndata.read_h5ad("out.h5ad"), anndata.read_h5ad("cells.h5ad")
    matrices = {"": found.X, "scaled": found.layers["scaled"], "X_pca": found.obsm["X_pca"]}
    check_aligned(changed := matrices.pop(words.rpartition(" ")[2]), cells)
    assert changed.dtype == np.float32
    for matrix in matrices.values():
        np.testing.assert_array_equal(sparse.csr_array(matrix).toarray(), given.X.toarray())
    pd.testing.assert_frame_equal(found.obs.drop(columns="matched"), given.obs)
    assert (found.obs.matched.to_numpy() == (cells.code != 2)).mean() > 0.99
    assert (found.uns, list(found.var.gene)) == ({"who": "us"}, [True] * 5)


def test_two_anndatas_share_their_common_genes_but_not_their_own_components(cells, rng):
    data = annotated(cells)
    source, target = data[300:].copy(), data[:300, MARKERS[:0:-1]].copy()
    found = MODEL.align(target, source).X - source.X.toarray()
    np.testing.assert_allclose(found.mean(axis=0), [0, -1, -1, -1, -1], atol=0.3)
    source.varm["PCs"], target.varm["PCs"] = rng.random((5, 5)), rng.random((4, 5))
    with pytest.raises(iclops.IclopsError, match="each has principal components of its own"):
        MODEL.align(target, source, embedding="X_pca")


def test_an_embedding_with_names_is_matched_by_them_in_a_backed_file_too(run, cells):
    data = annotated(cells)
    data.obsm["protein"] = cells[MARKERS].set_axis(data.obs_names)
    source, target = data[300:].copy(), data[:300].copy()
    target.obsm["protein"] = target.obsm["protein"].iloc[:, ::-1]
    source.write_h5ad("b.h5ad")
    found = MODEL.align(target, anndata.read_h5ad("b.h5ad", backed="r"), embedding="protein")
    check_aligned(found.obsm["protein"][MARKERS], cells[300:])


def write_fcs(name, cells, spill):
    """Raw intensities of which `cells` has the arsinh, with CD3 spilling into CD4's detector."""
    events = np.column_stack([150 * np.sinh(cells[MARKERS] / 2 + 1), np.arange(len(cells))])
    events[:, 1] += spill * events[:, 0]
    keywords = {"spillover": f"2,{name[0]}1,{name[0]}2,1,{spill},0,1", "src": "donor 7"}
    detectors = [*(f"{name[0]}{number}" for number in range(1, 6)), "Time"]
    with Path(name).open("wb") as file:
        flowio.create_fcs(file, events.ravel().tolist(), detectors, [*MARKERS, ""], keywords)


def test_fcs_files_are_compensated_matched_by_marker_and_aligned_on_an_arsinh_scale(run, cells):
    write_fcs("a.fcs", cells[cells.lab == "a"], 0.1)
    write_fcs("b.fcs", source := cells[cells.lab == "b"], 0.3)
    run("align --source b.fcs --target a.fcs --out out.fcs")
    found = flowio.FlowData("out.fcs")
    events = found.as_array()
    events[:, 1] -= 0.3 * events[:, 0]
    check_aligned(2 * (np.arcsinh(events[:, :5] / 150) - 1), source)
    np.testing.assert_array_equal(events[:, 5], np.arange(200))
    assert (events[:, 6] == (source.code != 2)).mean() > 0.98
    assert found.pnn_labels[4:] == ["b5", "Time", "matched"]
    assert (found.pns_labels[:5], found.text["src"]) == (MARKERS, "donor 7")


@pytest.mark.parametrize(("package", "file"), [("anndata", "a.h5ad"), ("flowio", "a.fcs")])
def test_a_missing_extra_says_what_to_install(run, monkeypatch, package, file):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(SystemExit, match=f"pip install {package}"):
        run(f"align --source {file} --batch lab --out out.csv")


@pytest.mark.parametrize(
    ("change", "words", "message"),
    [
        ({}, "--batch labs", "no column 'labs'; did you mean 'lab'"),
        ({}, "--batch lab --reference c", "no batch 'c'; choose from a, b"),
        ({"lab": ["a"] * 499 + ["z"]}, "--batch lab", "the batch 'z' has only one row"),
        ({"lab": ["a", "b", ""] + ["a"] * 497}, "--batch lab", "row 3: the batch is missing"),
        ({"lab": "a"}, "--batch lab", "has 1 batch"),
        ({"k": [1, -2] * 250}, "--batch lab --source-weights k", r"row 2 is negative \(-2\)"),
        ({"weight": [1, -2] * 250}, "--batch lab", "column weight looks like a weight"),
        ({"k": 0}, "--target t.csv --target-weights k --carry k", "k: all weights are zero"),
        ({"k": [1] * 300 + [0] * 200}, "--batch lab --source-weights k", "'b': all weights are"),
        ({"CD4": [0.5, "x"] + [0.25] * 498}, "--batch lab", "line 3, column CD4: 'x' is not a"),
        ({}, "--batch lab --columns PC*", r"no column 'PC\*'"),
        ({}, "--batch lab --carry CD* code", "no column to move"),
        ({}, "--batch lab --layer counts", "t.csv is no AnnData"),
        ({}, "--batch lab --cofactor -1", "one number, 0 or more"),
        ({}, "--batch lab --out out.h5ad", "the output must be a .csv"),
        ({}, "--batch lab --out t.csv", "would overwrite the input"),
        ({}, "--batch lab --picture out.gif", "the output must be a .png"),
        ({}, "--target t.csv --reference a", "--reference goes with --batch"),
        (
            {},
            "--target t.h5ad --layer raw",
            "t.h5ad has no 'raw' in its layers; choose from scaled",
        ),
        ({}, "--target cut.h5ad", "cut.h5ad: not a whole .h5ad file"),
        ({}, "--target cut.fcs", "cut.fcs: not a whole FCS file"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(run, cells, change, words, message):
    cells.assign(**change).to_csv("t.csv", index=False)
    annotated(cells).write_h5ad("t.h5ad")
    write_fcs("a.fcs", cells, 0)
    for whole, cut in (("t.h5ad", "cut.h5ad"), ("a.fcs", "cut.fcs")):
        Path(cut).write_bytes(Path(whole).read_bytes()[:3000])
    with pytest.raises(SystemExit, match=message):
        run(f"align --source t.csv --out out.csv {words}")
    assert not list(Path().glob("*out*"))


def test_a_batch_with_nothing_in_common_is_named(run, cells, rng):
    cells.loc[300:, MARKERS] = 80 + rng.standard_normal((200, 5)) * [9, 1, 1, 5, 0.2]
    cells.to_csv("t.csv", index=False)
    with pytest.raises(SystemExit, match="batch 'b' and the reference 'a' have nothing in common"):
        run("align --source t.csv --batch lab --out out.csv")


def test_a_model_without_an_aligner_points_to_the_shipped_one(rng):
    model = iclops.load(ROOT / "tests/fixtures/format-2/two-sided/models/seed=0.safetensors")
    with pytest.raises(iclops.IclopsError, match=r"without an aligner.*pretrained"):
        model.align(*rng.standard_normal((2, 9, 2)))
