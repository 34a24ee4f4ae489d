"""Every step of a study, and the address of each."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from iclops.config.study import LoadedStudy
from iclops.core import fingerprint
from iclops.pipeline.cache import contents, libraries, store
from iclops.pipeline.cache.code import gather_code
from iclops.pipeline.plan.experiment import ExperimentPlan, plan_experiment
from iclops.pipeline.step import Step, numbered, with_ancestors

_LABEL_BYTES = 120
_CUDA_MB = 2000  # of the host's memory


@dataclass(frozen=True)
class Plan:
    study: LoadedStudy
    experiments: list[ExperimentPlan]
    overlays: list[Step]
    leading: Collection[str] = ()
    """The experiments that shared steps are named after, in preference to the first."""

    @cached_property
    def targets(self) -> list[Step]:
        """The steps whose files are published."""
        return [*(step for each in self.experiments for step in each.published), *self.overlays]

    @cached_property
    def steps(self) -> dict[str, Step]:
        """Every step by its address, each after its inputs."""
        return {self.address(step): step for step in with_ancestors(self.targets).values()}

    @cached_property
    def addresses(self) -> dict[str, str]:
        """Each step's address by its key. A step in the store keeps the label that it has."""
        labels = {step.key: step.settings["overlay"].name for step in self.overlays}
        preferred = sorted(self.experiments, key=lambda each: each.name not in self.leading)
        for each in reversed(preferred):
            labels |= each.labels
        stored = store.addresses()
        return {key: stored.get(key) or _address(key, label) for key, label in labels.items()}

    def address(self, step: Step) -> str:
        return self.addresses[step.key]

    def steps_of(self, experiment: ExperimentPlan) -> list[str]:
        return [self.addresses[key] for key in experiment.steps]

    def steps_for(self, names: Collection[str] | None) -> set[str]:
        """The addresses that these experiments need or, with None, the whole study."""
        if names is None:
            return set(self.steps)
        return {a for each in self.experiments if each.name in names for a in self.steps_of(each)}

    def spec(self, address: str) -> dict[str, Any]:
        step = self.steps[address]
        users = [each for each in self.experiments if step.key in each.steps]
        purpose = "; ".join(each.purpose(step) for each in users) or store.title_of(address)
        more = {"purpose": purpose, "reuse": True, "tensorboard": self.study.settings.tensorboard}
        return step.spec(self.addresses) | more

    def gpu_specs(self, has_gpu: bool) -> dict[str, dict[str, Any]]:
        """What differs in the specs of the steps that go to a GPU, by their addresses."""
        settings = self.study.settings
        sent = {"cuda": ("can", "gains"), "auto": ("gains",) if has_gpu else (), "cpu": ()}
        steps = {a: s for a, s in self.steps.items() if s.resources.gpu in sent[settings.device]}
        # The jobs of a Slurm array all get what its first one asks for.
        twins = {a: (step.rule, step.resources.processes > 1) for a, step in steps.items()}
        most = dict.fromkeys(twins.values(), 0)
        for address, step in steps.items():
            needed = step.resources.mem_mb + _CUDA_MB * step.resources.processes
            most[twins[address]] = max(most[twins[address]], needed)
        options = settings.model_dump(include={"cuda_graphs", "deterministic"})
        spec = {"device": settings.device, "gpu_options": options, "threads": 1}
        return {address: spec | {"mem_mb": most[twins[address]]} for address in steps}

    def preflight(self, pending: Collection[str]) -> None:
        """Make the checks of the steps that will run."""
        for each in self.experiments:
            steps = [step for step in each.steps.values() if self.address(step) in pending]
            # The seeds of an experiment share their checks.
            checks = {repr(step.preflight): step.preflight for step in steps if step.preflight}
            with each.origin.blamed():
                for check in checks.values():
                    check()


def plan(study: LoadedStudy, versions: Mapping[str, str] = {}) -> Plan:
    """`versions` are those of the libraries that the jobs will have, if not the installed ones."""
    for module in (fingerprint, contents):
        module.forget()
    gather_code.cache_clear()
    libraries.plan_for(versions)
    experiments = [plan_experiment(study.settings, *pair) for pair in study.experiments]
    summaries = {each.name: each.summary for each in experiments}
    overlays = [
        Step(
            "report",
            "overlay",
            {"overlay": overlay, "look": study.settings.figures.under(overlay.figures)},
            numbered("summary", [summaries[name] for name in overlay.experiments]),
        )
        for overlay in study.settings.overlays
    ]
    return Plan(study, experiments, overlays)


def _address(key: str, label: str) -> str:
    """The label ends up in a file's name, a wildcard and Slurm's comment, so it is kept plain."""
    rule, _, hashed = key.partition("/")
    plain = re.sub(r"[^\w.+-]+", "_", label).encode()
    if len(plain) > _LABEL_BYTES:
        plain = plain[: _LABEL_BYTES - 30] + plain[-30:]  # the seed is at the end
    return f"{rule}/{plain.decode(errors='ignore')}-{hashed}"
