"""The commands that work on studies: init, run and status."""

import json
import os
import shutil
import sys
from argparse import Namespace
from pathlib import Path

from iclops.core.atomic import write_file
from iclops.core.bundle import REQUEST_VARIABLE, ROOT, SNAKEFILE
from iclops.core.errors import IclopsError
from iclops.pipeline.jobs.devices import count_cards

_SLURM = Path("profiles/slurm")
_EXAMPLES = Path("config/examples")
_SNAKEMAKES_OWN_OUTPUT = {
    "--verbose", "--printshellcmds", "-p", "--quiet", "-q", "--logger", "--dry-run", "--dryrun",
    "-n", "--dag", "--rulegraph", "--summary", "--lint", "--report",
}  # fmt: skip


def init(arguments: Namespace) -> None:
    source, target = ROOT / "config" / "starter.yaml", arguments.file
    hint = f"Edit it, then: iclops run {target}"
    if arguments.slurm:
        source, target = ROOT / _SLURM / "config.yaml", _SLURM / "config.yaml"
        hint = f"Set your partition and account there, then: iclops run CONFIG --profile {_SLURM}"
    if arguments.examples:
        source, target = ROOT / _EXAMPLES, _EXAMPLES
        hint = f"Try: iclops run {_EXAMPLES / 'bracket.yaml'}"
    if target.exists():
        raise IclopsError(f"{target} exists already, and is left as it is")
    if source.is_dir():
        shutil.copytree(source, target, ignore=shutil.ignore_patterns("__pycache__"))
    else:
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
    flags = {word.partition("=")[0] for word in options}
    request = {
        "config": config and str(config),
        "only": arguments.only,
        "redo": arguments.redo,
        "brief": _SNAKEMAKES_OWN_OUTPUT.isdisjoint(flags),
    }
    os.environ[REQUEST_VARIABLE] = json.dumps(request)
    if "--profile" in options[:-1]:
        place = options.index("--profile") + 1
        if Path(options[place]) == _SLURM and not _SLURM.exists():
            options[place] = str(ROOT / _SLURM)
    # The working directory stays off the import path, also in a cluster's jobs, since a user's
    # random.py there would stand in for Python's own.
    os.environ["PYTHONSAFEPATH"] = "1"
    command = [sys.executable, "-m", "snakemake"]
    # On a cluster the profile sets the limits. Of an option that is given twice, the last counts.
    if "--profile" not in flags and not any(word.startswith(("-j", "--jobs")) for word in flags):
        command += ["--resources", f"gpu={max(1, count_cards())}", "--cores", "all"]
    if request["brief"]:
        command += ["--logger", "iclops"]
    os.execv(sys.executable, [*command, "--snakefile", str(SNAKEFILE), *options])


def _split_profile(word: str) -> list[str]:
    return word.split("=", 1) if word.startswith("--profile=") else [word]


def status(arguments: Namespace) -> None:
    from iclops.cli.status import describe
    from iclops.config.study import load_study
    from iclops.pipeline.plan.study import plan

    study = load_study([_config(arguments.config)] if arguments.config else [])
    print(*describe(plan(study)), sep="\n")
