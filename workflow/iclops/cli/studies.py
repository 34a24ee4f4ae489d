"""The commands that work on studies: init, run, status and clean."""

import gc
import json
import os
import shutil
import sys
from argparse import Namespace
from pathlib import Path

from iclops.cli.clean import size_of, unneeded
from iclops.core.atomic import write_file
from iclops.core.errors import IclopsError
from iclops.pipeline import locks, store
from iclops.pipeline.bundle import REQUEST_VARIABLE, ROOT, SNAKEFILE

_SLURM = Path("profiles/slurm")
_LISTED = 40
_SNAKEMAKES_OWN_OUTPUT = {"--verbose", "--printshellcmds", "-p", "--quiet", "-q", "--logger"}


def init(arguments: Namespace) -> None:
    source, target = ROOT / "config" / "starter.yaml", arguments.file
    hint = f"Edit it, then: iclops run {target}"
    if arguments.slurm:
        source, target = ROOT / _SLURM / "config.yaml", _SLURM / "config.yaml"
        hint = f"Set your partition and account there, then: iclops run CONFIG --profile {_SLURM}"
    if target.exists():
        raise IclopsError(f"{target} exists already, and is left as it is")
    write_file(target, source.read_bytes())
    print(f"Wrote {target}. {hint}")


def _config(name: str) -> Path:
    for path in (Path(name), ROOT / name, ROOT / "config" / f"{name}.yaml"):
        if path.is_file():
            return path
    raise IclopsError(f"no such config: {name}")


def run(arguments: Namespace) -> None:
    options = [part for word in arguments.snakemake for part in _split_profile(word)]
    config = _config(arguments.config).absolute() if arguments.config else None
    if not (options or arguments.only or arguments.redo) and _has_run_since_edit(config):
        gc.set_threshold(200_000)  # importing and planning make many objects and little garbage
        from iclops.pipeline.run.up_to_date import summary_if_current

        if lines := summary_if_current(config):
            print(*lines, sep="\n", file=sys.stderr)
            return
    request = {
        "config": config and str(config),
        "only": arguments.only,
        "redo": arguments.redo,
        "brief": _SNAKEMAKES_OWN_OUTPUT.isdisjoint(word.partition("=")[0] for word in options),
    }
    os.environ[REQUEST_VARIABLE] = json.dumps(request)
    if "--profile" in options[:-1]:
        place = options.index("--profile") + 1
        if Path(options[place]) == _SLURM and not _SLURM.exists():
            options[place] = str(ROOT / _SLURM)
    # The working directory stays off the import path, also in a cluster's jobs, since a user's
    # random.py there would stand in for Python's own.
    os.environ["PYTHONSAFEPATH"] = "1"
    command = [sys.executable, "-m", "snakemake", "--snakefile", str(SNAKEFILE)]
    # Of two --cores, the last counts. On a cluster the profile sets the limits.
    limited = any(word == "--profile" or word.startswith(("-j", "--jobs")) for word in options)
    os.execv(sys.executable, [*command, *([] if limited else ["--cores", "all"]), *options])


def _has_run_since_edit(config: Path | None) -> bool:
    """A quick guess, which spares a run that clearly has work to do from being planned twice."""
    edited = (config or ROOT / "config" / "default.yaml").stat().st_mtime
    return any(page.stat().st_mtime > edited for page in store.RESULTS.glob("*/report.html"))


def _split_profile(word: str) -> list[str]:
    return word.split("=", 1) if word.startswith("--profile=") else [word]


def status(arguments: Namespace) -> None:
    from iclops.cli.status import describe
    from iclops.pipeline.config.study import load_study
    from iclops.pipeline.plan.study import plan

    study = load_study([_config(arguments.config)] if arguments.config else [])
    print(*describe(plan(study)), sep="\n")


def clean(arguments: Namespace) -> None:
    if not store.STORE.exists():
        print("Nothing to remove.")
        return
    with locks.lock_results():
        sizes = {path: size_of(path) for path in unneeded()}
        if not sizes:
            print("Nothing to remove.")
            return
        for path in sorted(sizes, key=lambda path: -sizes[path])[:_LISTED]:
            print(f"{sizes[path] / 1e6:9.1f} MB  {path}")
        if len(sizes) > _LISTED:
            print(f"and {len(sizes) - _LISTED} smaller ones")
        print(f"No published study needs these: {sum(sizes.values()) / 1e6:.1f} MB in all.")
        if not (arguments.yes or _confirmed()):
            print("Nothing was removed. To remove them without being asked: iclops clean --yes")
            return
        for path in sizes:
            if path.is_dir():
                (path / store.MANIFEST).unlink(missing_ok=True)  # first, in case this is cut short
                shutil.rmtree(path)
            else:
                path.unlink()
        print("Removed.")


def _confirmed() -> bool:
    try:
        return input("Remove them? [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False
