"""Read the code in README.md and docs/, and follow a page as its reader would."""

import re
import shlex
import subprocess
import sys
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import yaml
from snakemake.cli import get_argument_parser

from iclops.cli import main as cli
from iclops.cli.studies import _config
from iclops.config.study import load_study
from iclops.pipeline.run.request import Request
from support import ROOT, Project, plan_of, run_here

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
_FENCED = re.compile(r"^```(.*)\n((?s:.*?))^```$", re.MULTILINE)


def blocks(page):
    """The language and the text of each fenced block. A block of output has no language."""
    return _FENCED.findall(page.read_text())


def inline_commands(page):
    """The commands between backticks, with the optional words that they show in brackets."""
    spans = re.findall(r"`([^`]+)`", _FENCED.sub("", page.read_text()))
    lines = [span for span in spans if re.match(r"(iclops|make|snakemake)\s", span)]
    return [shlex.split(re.sub(r"\[snakemake options\]|[][]", "", line)) for line in lines]


def shrunk(study):
    """The study with 3 training steps, 40 training tasks and 2 test tasks. Nothing else changes.

    A learned prior takes no steps, and `mixtures` has no fixed set of training tasks.
    """
    study = yaml.safe_load(yaml.safe_dump(study))
    for experiment in study["experiments"]:
        train, models = experiment.setdefault("train", {}), experiment.get("model", {})
        if experiment["tasks"]["family"] != "mixtures":
            train["tasks"] = 40
        if "snapshots" in train:
            train["snapshots"] = [1]
        for model in models if isinstance(models, list) else [models]:
            if model.get("architecture") != "learned_prior":
                model.get("train", train)["steps"] = 3
        experiment.setdefault("test", {})["tasks"] = 2
    return study


def write(name, study):
    Path(name).write_text(yaml.safe_dump(study, sort_keys=False))
    return name


@cache
def shipped(config):
    return load_study([_config(config)])


def check_make(words):
    """Ask make what it would do in a fresh checkout, and check the files and cases named."""
    variables = dict(word.split("=", 1) for word in words if "=" in word)
    if variables.get("CONFIG", "").startswith("config/"):
        assert (ROOT / variables["CONFIG"]).is_file()
    if "CASES" in variables:
        assert set(variables["CASES"].split()) <= {p.stem for p in ROOT.glob("benchmarks/*.py")}
    recipe = subprocess.check_output(["make", "-n", "-B", *words], cwd=ROOT, text=True)
    assert all(value in recipe for value in variables.values())
    return recipe


def check_iclops(words):
    """Parse a command as iclops and Snakemake do, and look up the shipped study that it names."""
    arguments = cli._parse(words)
    if arguments.command == "run":
        check_snakemake(arguments.snakemake)
        if is_shipped(arguments.config):
            names = [name for name in arguments.only + arguments.redo if name != "NAME"]
            if names:
                Request(only=names).chosen(shipped(arguments.config))
            assert _config(arguments.config).is_file()
    return arguments


def check_snakemake(words):
    get_argument_parser().parse_args(words)


def is_shipped(config):
    """Any other config is the reader's own file, or a placeholder in capitals."""
    if config is None or config.isupper():
        return False
    return Path(config).parent == Path("config") or not config.endswith(".yaml")


@dataclass
class Reader:
    """Someone who follows one page, in a checkout that is the working directory."""

    page: Path
    project: Project
    names: dict = field(default_factory=dict)
    """The variables of the reader's Python session."""
    shrinks: bool = True
    has_begun: bool = False

    def follow(self, handlers=None):
        """Run the page's blocks in order: `sh` line by line, and `python` in one session.

        A block that contains a key of `handlers` is given to that function instead. Every `yaml`
        block needs one, since only the page's prose says where the block belongs.
        """
        waiting, self.has_begun = dict(handlers or {}), True
        for language, text in blocks(self.page):
            if key := next((key for key in waiting if key in text), None):
                waiting.pop(key)(text)
            elif language == "python":
                exec(compile(text, self.page.name, "exec"), self.names)
            elif language == "sh":
                for line in text.replace("\\\n", "").splitlines():
                    self.shell(line)
            else:
                assert not language, f"no test handles this block of {self.page.name}:\n{text}"
        assert not waiting, f"{self.page.name} no longer has these blocks"

    def shell(self, line):
        match shlex.split(line, comments=True):
            case []:
                pass
            case ["iclops", "run", *words]:
                self._run(words)
            case ["iclops", *words]:
                cli.main(words)
            case ["snakemake", *words]:
                assert "rule train:" in self.snakemake(*words)
            case ["make", *words]:
                check_make(words)
            # This would change the machine, so it is compared with what CI installs.
            case [".venv/bin/pip", "install", *words]:
                (pin,) = (word for word in words if "==" in word)
                assert pin in (ROOT / "envs/requirements.txt").read_text().split()
            case _:
                raise AssertionError(f"no test can run this line of {self.page.name}: {line}")

    def snakemake(self, *words):
        """What a dry run prints."""
        return self.project.call([sys.executable, "-m", "snakemake", *words, "--dry-run"]).text

    def run(self, config, only=()):
        """Plan a study as it is written, and then run it in this process, shrunk by default."""
        plan = plan_of(config)
        plan.preflight(plan.steps)
        if self.shrinks:
            plan = plan_of(write(config, shrunk(yaml.safe_load(Path(config).read_text()))))
        Request(only=list(only)).chosen(plan.study)
        run_here(plan)

    def _run(self, words):
        """The shipped studies take minutes, so they are only planned."""
        arguments = check_iclops(["run", *words])
        if arguments.snakemake:
            assert "rule train:" in self.project.iclops("run", *words, "--dry-run").text
        elif is_shipped(arguments.config):
            assert plan_of(_config(arguments.config)).steps
        else:
            self.run(arguments.config, arguments.only)
