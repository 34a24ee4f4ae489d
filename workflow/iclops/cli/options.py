"""The commands' options and help."""

import argparse
from pathlib import Path

from iclops import __version__

_COORDINATES = """\
Tables hold one sample a row, as CSV or other delimited text, .npy, .npz or .parquet.
Where two tables have headers, their columns are matched by name.

A prompt's pairs satisfy A y = x. For matrices, x and y are the plain vectors. For a PDE,
x is the load vector, x_i = integral of f times basis function i, and y the solution's
coefficients:
  sine   basis function k is sqrt(2) sin(k pi t), for k = 1, 2, ...
  p1     y is u at the nodes that are not fixed, in the order of the experiment's nodes.csv
  p2     as p1, with the midpoints among the nodes
  fd     as p1, with x = f at those nodes, times h (1-D) or h^2 (2-D)
  eigen  the basis functions' values at the mesh's nodes are in nodes.csv

A model on a mesh also takes the source f and the solution u themselves, as their values at
all nodes of the experiment's mesh.vtu. Those are the mesh file's nodes in its order, and then
any that refining or degree 2 added. Give one function a row, or a .vtu file with one array of
point data for each, or an .xdmf or .pvd series. With --out FILE.vtu the answers are written on
that mesh. A learned prior adds the coefficients that it has inferred, and the flux or the stress.

For a model of operators, a row is one function on the model's grid. Functions with several
channels, or on a 2-D grid, come as arrays of shape (count, points..., channels).
"""

_FORECAST = """\
Without a model, an equation is fitted to the frames, on their own grid and in their own units:

  iclops rollout --frames mine.nc --steps 20 --out forecast.nc

Six frames are enough. A bare array has the shape (frames, x) or (frames, x, y), with any
channels last.
"""

_TWO_SIDED = """\
Without a model, or with a two-sided one, --source is moved by the optimal map onto --target.
The two are tables with the same columns, or else pictures, whose colours are moved:

  iclops transport --source a.csv --target b.csv --out moved.csv
  iclops transport --source a.png --target b.png --out recoloured.png

To remove a batch effect, use `iclops align`.
"""

_ALIGN = """\
The clusters may have other shares in each batch, and a batch may lack some:

  iclops align --source a.csv --target b.csv --out aligned.csv --picture aligned.png
  iclops align --source cells.h5ad --batch donor --embedding X_pca --out aligned.h5ad

Samples are CSV or other delimited text, .parquet, .npy, .npz (dense or sparse), .h5ad or .fcs.
Text, ids and labels are carried along. The answer's column `matched` is 0 for the rows that
found no counterpart.
"""


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="iclops", description="In-context operator learning.")
    top.add_argument("--version", action="version", version=f"iclops {__version__}")
    commands = top.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, home: str, text: str, epilog: str = "") -> argparse.ArgumentParser:
        formatter = argparse.RawDescriptionHelpFormatter
        added = commands.add_parser(
            name, help=text, description=text, epilog=epilog, formatter_class=formatter
        )
        added.set_defaults(home=home)
        return added

    init = command("init", "studies", "write a commented starter config")
    init.add_argument("file", nargs="?", type=Path, default=Path("study.yaml"))
    instead = init.add_mutually_exclusive_group()
    instead.add_argument("--slurm", action="store_true", help="write profiles/slurm instead")
    examples = "write config/examples instead, with the studies and samples that the manual uses"
    instead.add_argument("--examples", action="store_true", help=examples)

    config = "a YAML file, or a shipped config such as quick (default: the default config)"
    run = command("run", "studies", "run a study, on all cores unless told otherwise")
    run.usage = "iclops run [CONFIG] [--only NAME] [--redo NAME] [snakemake options and targets]"
    run.add_argument("config", nargs="?", help=config)
    add_choices(run)
    command("status", "studies", "say what is cached, what would run, and why").add_argument(
        "config", nargs="?", help=config
    )
    clean = command("clean", "clean", "remove from the cache what no published study needs")
    clean.add_argument("-y", "--yes", action="store_true", help="do not ask first")

    solve = command("solve", "models", "answer a query from a prompt of pairs", _COORDINATES)
    solve.add_argument("--inputs", required=True, type=Path, metavar="X", help="the prompt's x")
    solve.add_argument("--outputs", required=True, type=Path, metavar="Y", help="the prompt's y")
    solve.add_argument("--query", required=True, type=Path, metavar="Q", help="x to solve for")
    loads = "on a mesh: the inputs and the query are nodal load vectors, and not sources"
    solve.add_argument("--loads", action="store_true", help=loads)
    bounds = "for a learned prior: write each answer's estimated error and its 90%% bound"
    solve.add_argument("--errors", type=Path, metavar="FILE", help=bounds)
    candidates = "for a learned prior: name the row of these x whose solution would teach most"
    solve.add_argument("--candidates", type=Path, metavar="C", help=candidates)
    sensors = "on a mesh: a table of x, y and z; --outputs then has a column for each of its rows"
    solve.add_argument("--sensors", type=Path, metavar="P", help=sensors)
    noise = "on a mesh: the standard deviation of the outputs' noise (default: estimated)"
    solve.add_argument("--noise", type=float, metavar="SD", help=noise)
    best = "name the node, or the row of this table, at which a further sensor would teach most"
    solve.add_argument("--next-sensor", nargs="?", const=True, type=Path, metavar="P", help=best)

    rollout = command(
        "rollout", "models", "forecast the frames that follow some given ones", _FORECAST
    )
    frames = "consecutive frames, one a row: a table, a file of arrays, or a .vtu, .pvd or .xdmf"
    rollout.add_argument("--frames", required=True, type=Path, metavar="F", help=frames)
    rollout.add_argument("--steps", required=True, type=int, metavar="N", help="frames to predict")
    arrays = "the array that holds the frames; repeat it for several channels"
    rollout.add_argument("--array", action="append", metavar="NAME", help=arrays)
    rollout.add_argument("--axes", help="its axes, if they are in another order, as in x,time")
    take = "the frames to use, as in 0:51:10, or --take=-6: for the last six (default: all)"
    rollout.add_argument("--take", metavar="SLICE", help=take)
    task = "in a file of many trajectories: the one to use, counting from 0"
    rollout.add_argument("--task", type=int, metavar="N", help=task)
    also = "another trajectory under the same equation and forcing; repeat it for several"
    rollout.add_argument("--also", action="append", default=[], type=Path, metavar="F", help=also)
    start = "forecast from the one frame in this file, under the equation of the frames"
    rollout.add_argument("--start", type=Path, metavar="S", help=start)
    ends = "periodic, walls, fixed or free, or one for each axis (default: told from the frames)"
    rollout.add_argument("--ends", help=ends)
    picture = "draw the forecast and its bound, as .png, .pdf or .svg"
    rollout.add_argument("--picture", type=Path, metavar="FILE", help=picture)
    force = "forecast even if nothing beats repeating the last frame"
    rollout.add_argument("--force", action="store_true", help=force)

    text = "move source samples onto a prompted target"
    transport = command("transport", "models", text, _TWO_SIDED)
    samples = "a table, .h5ad, .fcs or a picture; with an autoencoder, also images or clouds"
    transport.add_argument("--target", required=True, type=Path, metavar="T", help=samples)
    transport.add_argument("--source", type=Path, metavar="S", help="the prompt's source samples")
    points = transport.add_mutually_exclusive_group()
    points.add_argument("--query", type=Path, metavar="Q", help="source points to move")
    points.add_argument("-n", type=int, help="or draw this many (default: 1000)")
    transport.add_argument("--seed", type=int, default=0, help="of what is drawn (default: 0)")
    transport.add_argument("--latent", action="store_true", help="do not decode the answer")

    align = command("align", "models", "remove a batch effect", _ALIGN)
    rows = "the rows to correct, or a table of all batches"
    align.add_argument("--source", required=True, type=Path, metavar="S", help=rows)
    onto = align.add_mutually_exclusive_group(required=True)
    onto.add_argument("--target", type=Path, metavar="T", help="the batch to align them to")
    onto.add_argument("--batch", metavar="COLUMN", help="or the column that names each row's batch")
    reference = "with --batch: the batch that stays as it is (default: the largest)"
    align.add_argument("--reference", metavar="NAME", help=reference)
    further = "with --target: other rows of the source's batch, to correct in its place"
    align.add_argument("--query", type=Path, metavar="Q", help=further)
    force = "align samples even if they seem to have nothing in common"
    align.add_argument("--force", action="store_true", help=force)
    for user in (transport, align):
        _add_sample_options(user)

    for user in (solve, rollout, transport, align):
        model = "results/STUDY/EXPERIMENT, or a model file"
        if user is solve:
            user.add_argument("experiment", type=Path, help=model)
        else:
            user.add_argument(
                "experiment", nargs="?", type=Path, help=f"{model} (default: the shipped one)"
            )
        endings = ".nc, .npz, " * (user is rollout) + ".csv, .npy or .parquet"
        if user in (solve, rollout):
            endings += "; on a mesh also .vtu"
        else:
            endings += "; or .h5ad or .fcs, from such a file"
        user.add_argument("--out", required=True, type=Path, metavar="FILE", help=endings)
        choose = "choose among several models, as in seed=1 or model_layers=4"
        user.add_argument("--select", action="append", default=[], metavar="KEY=VALUE", help=choose)
        trust = "let a model from elsewhere run the Python file that it names"
        user.add_argument("--trust-code", action="store_true", help=trust)

    file = "a file that meshio reads, or square, lshape, cube or bracket"
    text = "print a mesh's cells, measure, tags and unknowns"
    command("mesh", "meshes", text).add_argument("file", help=file)

    stack = "an .npy, .npz or .mat stack, Matrix Market files, or a folder of such files"
    command("diversity", "models", "certify that matrices are diverse").add_argument(
        "matrices", nargs="+", type=Path, help=stack
    )
    return top


def _add_sample_options(user: argparse.ArgumentParser) -> None:
    """Those of a two-sided model."""
    for side in ("source", "target"):
        text = f"the column that weighs the {side}'s rows"
        user.add_argument(f"--{side}-weights", metavar="COLUMN", help=text)
    for flag, text in (
        ("--columns", "the columns to move, by name, number or a pattern such as 'PC*'"),
        ("--carry", "columns to leave as they are, besides text, ids and labels"),
    ):
        user.add_argument(flag, nargs="+", action="extend", metavar="NAME", help=text)
    user.add_argument("--layer", metavar="NAME", help=".h5ad: the layer to move (default: X)")
    user.add_argument("--embedding", metavar="NAME", help=".h5ad: or one of obsm, such as X_pca")
    scaling = "count each column in units of its spread (default: if the units seem mixed)"
    user.add_argument("--scale-columns", action=argparse.BooleanOptionalAction, help=scaling)
    cofactor = "compare values as arsinh(x / C), or with 0 as they are"
    user.add_argument("--cofactor", type=float, metavar="C", help=cofactor)
    picture = "draw the samples before and after, as .png, .pdf or .svg"
    user.add_argument("--picture", type=Path, metavar="FILE", help=picture)


def add_choices(run: argparse.ArgumentParser) -> None:
    for flag, text in (
        ("--only", "run this experiment and no other"),
        ("--redo", "the same, and compute it again although it is cached"),
    ):
        run.add_argument(flag, action="append", default=[], metavar="NAME", help=text)
