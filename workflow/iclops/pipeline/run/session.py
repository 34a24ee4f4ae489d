"""One call of Snakemake: plan the study, then stand around the execution of its jobs.

Snakemake's `onstart` and `onsuccess` handlers do not run in a module or under `--no-hooks`, and
jobs cannot do without their specs. So the session wraps the workflow's `execute` instead.
"""

import atexit
import os
import shutil
import sys
from collections.abc import Callable, Collection
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from snakemake.exceptions import WorkflowError

from iclops.core.errors import IclopsError
from iclops.core.notes import Printer, listening
from iclops.pipeline import locks, store
from iclops.pipeline.config.study import LoadedStudy
from iclops.pipeline.jobs import forks
from iclops.pipeline.jobs.devices import SHARES, survey_apart
from iclops.pipeline.plan import placement
from iclops.pipeline.plan.state import CacheState
from iclops.pipeline.plan.study import plan
from iclops.pipeline.publish import records
from iclops.pipeline.publish.publications import Publications
from iclops.pipeline.run import cluster, environment, overrides, stamps, summary
from iclops.pipeline.run.environment import plain_exit
from iclops.pipeline.run.progress import Progress
from iclops.pipeline.run.request import Request, load_as_module
from iclops.pipeline.run.watcher import Watcher, hush_preamble


def session_of(workflow: Any, config: dict[str, Any]) -> "Session":
    """Each `use rule` reads our Snakefile again, and all of them share one session."""
    if session := getattr(workflow, "iclops_session", None):
        if session.config != config:
            raise IclopsError("a workflow can use one study; join two with `extends`")
        return session
    request = Request.take()
    is_module = not workflow.modifier.is_main_snakefile()
    with listening(say := Printer()):
        study = load_as_module(workflow, config) if is_module else request.load(workflow)
        workflow.iclops_session = Session(workflow, config, study, request, say)
    return workflow.iclops_session


class Session:
    """It is made while Snakemake reads the Snakefile, before it is known whether jobs will run."""

    def __init__(
        self,
        workflow: Any,
        config: dict[str, Any],
        study: LoadedStudy,
        request: Request,
        say: Printer,
    ) -> None:
        """`say` prints what was read from the user's files."""
        self.say = say
        self.workflow, self.config, self.request = workflow, config, request
        self.chosen = request.chosen(study)
        self.plan = replace(plan(study, environment.pinned_versions(workflow)), leading=self.chosen)
        self.publications = Publications(self.plan)
        self.publications.check_folder_is_ours()
        self.gpu_jobs = placement.for_gpu_rules(self.plan.needs, study.settings)
        self._twins = overrides.twin_names(workflow)
        self._place(self.gpu_jobs)
        environment.check_cached_rules(workflow, self.specs)
        self._look()
        self.publications.check_no_links(self._to_publish())
        self._wanted = self._steps_of(self.chosen) if self.chosen else set(self.plan.steps)
        self.plan.preflight(self.state.pending & self._wanted)
        for address, problem in self.state.damaged.items():
            if address in self._wanted:
                print(f"iclops: {problem}; it will be rebuilt", file=sys.stderr)
        if self.publications.root.exists():
            with suppress(OSError):  # a dry run may be looking at someone else's results
                self._set_times()
        if request.brief:
            hush_preamble()
        workflow.execute = partial(self._execute, workflow.execute)

    def _place(self, on_gpu: dict[str, placement.OnGpu]) -> None:
        self.specs = {a: self.plan.spec(a, on_gpu.get(a)) for a in self.plan.steps}
        self.jobs = {address.partition("/")[2]: spec for address, spec in self.specs.items()}

    def _look(self) -> None:
        """Find out what is stored and what is published, as things stand now."""
        self.state = CacheState(self.plan)
        self.stale = self.publications.stale_experiments(self.state)
        self.report_is_current = not self.stale and self.publications.report_is_current(self.state)

    def _set_times(self) -> None:
        by_name = self.publications.experiment_outputs
        staleness = [(outputs, name in self.stale) for name, outputs in by_name.items()]
        staleness.append((self.publications.study_outputs, not self.report_is_current))
        for outputs, stale in staleness:
            stamps.set_stamp(outputs, stale)
        stamps.order_times(self.state, [outputs for outputs, stale in staleness if not stale])

    def _steps_of(self, names: Collection[str | None]) -> set[str]:
        named = (each for each in self.plan.experiments if each.name in names)
        return {address for each in named for address in self.plan.steps_of(each)}

    def _execute(self, execute: Callable[..., None], executor_plugin: Any, **options: Any) -> None:
        executor = executor_plugin.common_settings
        run_jobs = partial(execute, executor_plugin=executor_plugin, **options)
        self._choose_targets(executor.dryrun_exec)
        if executor.dryrun_exec or executor.touch_exec:
            return run_jobs()
        with ExitStack() as resources:
            with plain_exit():
                environment.check_writable(self._folders_to_write())
                resources.enter_context(locks.lock_results())
                if executor.local_exec:
                    # It protects a cluster's queue, and its timers take a tenth of a long run.
                    self.workflow.scheduling_settings.max_jobs_per_timespan = None
                else:
                    cluster.adjust(options["executor_settings"], self.specs, self.gpu_jobs)
                self._prepare()
                if executor.local_exec and not environment.deployments(self.workflow):
                    self._start_forking(resources)
            watcher = Watcher(self.workflow, self._begin, self.request.brief)
            try:
                with watcher:
                    run_jobs()
            except WorkflowError:
                if watcher.planned:
                    self._finish(watcher)
                if self.request.brief and (watcher.failed or watcher.interrupted):
                    sys.exit(1)  # the summary says what Snakemake would
                raise
            self._finish(watcher)
        return None

    def _choose_targets(self, dry: bool) -> None:
        settings, outputs = self.workflow.dag_settings, self.publications.experiment_outputs
        overrides.share_selection(settings, self._twins)
        settings.targets = {*settings.targets, *(outputs[name].main_file for name in self.chosen)}
        # A real run drops unsound steps from the store, which a dry one may not.
        forced = self._redone() | (self._unsound() & self.state.pending if dry else set())
        settings.forcerun = {*settings.forcerun, *(str(store.manifest_path(a)) for a in forced)}

    def _to_publish(self) -> list[str]:
        stale = [name for name in self.stale if name in (self.chosen or self.stale)]
        return [*stale, *self.request.redo]

    def _folders_to_write(self) -> list[Path]:
        """None if the results are up to date, so that someone else's can still be used."""
        if self.report_is_current and not self.request.redo:
            return []
        experiments = (self.publications.root / name for name in self._to_publish())
        return [store.STORE, self.publications.root, *experiments]

    def _redone(self) -> set[str]:
        """A download is left out, since its checksums say that it would give the same again."""
        return {a for a in self._steps_of(self.request.redo) if store.rule_of(a) != "download"}

    def _unsound(self) -> set[str]:
        """The damaged and outdated steps, without those of experiments that are not asked for."""
        unsound = {*self.state.damaged, *self.state.outdated}
        by_name = self.publications.experiment_outputs
        folders = {Path(outputs.folder).resolve(): name for name, outputs in by_name.items()}
        targets = [Path(target).resolve() for target in self.workflow.dag_settings.targets]
        names = [folders.get(path.parent) or folders.get(path.parent.parent) for path in targets]
        return unsound & self._steps_of(names) if names and all(names) else unsound

    def _prepare(self) -> None:
        """Do what only a real run may, and only while it holds the lock."""
        for address in self._unsound():
            store.manifest_path(address).unlink(missing_ok=True)
        for address in self._redone():
            shutil.rmtree(store.scratch(address), ignore_errors=True)
        for address, spec in (self.specs | self.publications.specs()).items():
            store.write_json(store.spec_path(address), spec)
        listing = f"publish/{self.plan.study.name}/study.json"  # no experiment may have this name
        outputs = {
            "experiments": self.publications.experiment_outputs,
            "study": self.publications.study_outputs,
            "gpu_jobs": list(self.gpu_jobs),
        }
        store.write_json(store.spec_path(listing), outputs)
        os.environ[environment.OUTPUTS_VARIABLE] = listing
        if not self.publications.root.exists():
            self._set_times()

    def _start_forking(self, resources: ExitStack) -> None:
        """The server imports while Snakemake works out its jobs."""
        likely = (self.state.pending | self._redone()) & self._wanted
        if len(likely) >= forks.WORTHWHILE_JOBS:
            launcher, specs = environment.launcher(self.workflow), [self.specs[a] for a in likely]
            with suppress(OSError):  # as from too long a path for its socket; the jobs run alone
                resources.enter_context(forks.forking_server(launcher, specs))

    def _begin(self, addresses: list[str]) -> Progress:
        """Snakemake has settled on these of our jobs, and is about to start the first."""
        local = self.workflow.local_exec
        steps = [address for address in addresses if address in self.specs]
        with plain_exit():
            self.plan.preflight(set(steps), downloads=True)
            if steps and local:
                self._use_local_gpus(steps)
        specs = {address: self.specs.get(address) for address in addresses}
        return Progress(self.plan.study.name, specs)

    def _use_local_gpus(self, steps: list[str]) -> None:
        """Let Snakemake start only the GPU jobs that there is room for, so that none idles."""
        settings = self.plan.study.settings
        if settings.device != "cuda" and self.gpu_jobs.keys().isdisjoint(steps):
            return
        found = survey_apart()
        if settings.device == "cuda":
            found.insist()
        if found.faults:
            instead = "the other GPUs" if found.gpus else "the CPU"
            print(f"iclops: {found.remark()}. This run uses {instead}.", file=sys.stderr)
        machine = placement.Machine(self.workflow.cores, len(found.gpus))
        self._place(placement.on_machine(self.plan.needs, settings, machine))
        for address in self.gpu_jobs:
            store.write_json(store.spec_path(address), self.specs[address])
        if found.gpus and self.workflow.global_resources.get("gpu_shares").value is None:
            shares = SHARES * len(found.gpus)
            self.workflow.register_resource("gpu_shares", shares)
            self.workflow.scheduler.global_resources["gpu_shares"] = shares  # or none is counted

    def _finish(self, watcher: Watcher) -> None:
        """Bring the report up to date with a run of part of the study, and say how it went."""
        outputs, problem = self.publications.experiment_outputs, None
        if watcher.planned:
            self._look()
            stamps.order_times(self.state, [outputs[n] for n in outputs if n not in self.stale])
        asked = [name for name in outputs if outputs[name].address in watcher.planned]
        # A target that is one experiment's file makes no report, but leaves none behind stale.
        wanted = watcher.failed or (self.publications.root / "report.html").exists()
        if not self.report_is_current and (self.chosen or (asked and wanted)):
            unfinished = [name for name in asked if name in self.stale]
            problem = self._publish_in_part([] if watcher.interrupted else unfinished)
        if watcher.planned or self.request.brief:
            lines = summary.summarise(self.plan, watcher, self.chosen, self.stale, problem)
            steps = self._steps_of(self.chosen) if self.chosen else self.plan.steps
            notes = [n for n in summary.load_notes(self.plan, steps) if n not in self.say.said]
            atexit.register(
                print, *map(str, dict.fromkeys(notes)), *lines, sep="\n", file=sys.stderr
            )

    def _publish_in_part(self, unfinished: list[str]) -> str | None:
        """Write the report from what is published, or say why that cannot be done."""
        from iclops.pipeline.publish.study import publish_in_part

        name, study = self.plan.study.name, self.publications.study
        # An earlier iclops kept no records from which its experiments' claims could be rebuilt.
        if records.earlier_files(name) and not records.study_record(name) and self.stale:
            return "The report is still an earlier version's; a run of the whole study renews it."
        overlays = [address for address in study["sources"] if address not in self.state.pending]
        try:
            publish_in_part(study, overlays, unfinished, self.stale)
        except (IclopsError, OSError) as error:
            return f"The report could not be written: {error}"
        return None
