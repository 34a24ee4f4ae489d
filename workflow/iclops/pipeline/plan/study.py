"""Every step of a study, and the address of each."""

import re
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from iclops.core import fingerprint
from iclops.pipeline import contents, libraries, store
from iclops.pipeline.code import gather_code
from iclops.pipeline.config.study import LoadedStudy
from iclops.pipeline.plan import readings
from iclops.pipeline.plan.experiment import DRAWING, ExperimentPlan, plan_experiment
from iclops.pipeline.plan.needs import Needs
from iclops.pipeline.plan.placement import OnGpu
from iclops.pipeline.plan.step import Step, numbered, with_ancestors

_LABEL_BYTES = 120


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
        labels = {step.key: f"overlay-{step.settings['overlay'].name}" for step in self.overlays}
        preferred = sorted(self.experiments, key=lambda each: each.name not in self.leading)
        for each in reversed(preferred):
            labels |= each.labels
        stored = store.addresses()
        return {key: stored.get(key) or _address(key, label) for key, label in labels.items()}

    def address(self, step: Step) -> str:
        return self.addresses[step.key]

    def steps_of(self, experiment: ExperimentPlan) -> list[str]:
        return [self.addresses[key] for key in experiment.steps]

    @cached_property
    def needs(self) -> dict[str, Needs]:
        return {address: step.needs for address, step in self.steps.items()}

    def spec(self, address: str, on_gpu: OnGpu | None = None) -> dict[str, Any]:
        step, settings = self.steps[address], self.study.settings
        users = [each for each in self.experiments if step.key in each.steps]
        purpose = "; ".join(each.purpose(step) for each in users) or store.title_of(address)
        spec = step.spec(self.addresses) | {"purpose": purpose}
        if on_gpu:
            spec["device"], spec["needs"] = settings.device, asdict(on_gpu.needs)
            spec["shares_gpu"] = on_gpu.shared
            spec["gpu_options"] = settings.model_dump(include={"cuda_graphs", "deterministic"})
        return spec

    def preflight(self, pending: Collection[str], downloads: bool = False) -> None:
        """Make the checks of the steps that will run: those that need the network, or the rest."""
        for each in self.experiments:
            # The seeds of an experiment share their checks.
            checks = {
                repr(step.preflight): step.preflight
                for step in each.steps.values()
                if step.preflight
                and self.address(step) in pending
                and (step.rule == "download") == downloads
            }
            with each.origin.blamed():
                for check in checks.values():
                    check()


def plan(study: LoadedStudy, versions: Mapping[str, str] = {}) -> Plan:
    """`versions` are those of the libraries that the jobs will have, if not the installed ones."""
    for module in (fingerprint, contents, readings):
        module.forget()
    gather_code.cache_clear()
    libraries.plan_for(versions)
    experiments = [plan_experiment(study.settings, *pair) for pair in study.experiments]
    summaries = {each.name: each.summary for each in experiments}
    overlays = [
        Step(
            "draw",
            "iclops.report.steps.overlay",
            {"overlay": overlay, "look": study.settings.figures.under(overlay.figures)},
            numbered("summary", [summaries[name] for name in overlay.experiments]),
            DRAWING,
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
