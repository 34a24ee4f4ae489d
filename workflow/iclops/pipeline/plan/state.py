"""Which of a plan's steps the store holds, which of those are sound, and which must run."""

from typing import Any

from iclops.pipeline.cache import store
from iclops.pipeline.plan.study import Plan


class CacheState:
    """One look at the store. Every table here is by address."""

    def __init__(self, plan: Plan) -> None:
        self.sources = {
            address: list(dict.fromkeys(map(plan.address, step.inputs.values())))
            for address, step in plan.steps.items()
        }
        self.manifests: dict[str, dict[str, Any]] = {}
        """The steps that are stored and sound."""
        self.damaged: dict[str, str] = {}
        """The stored steps whose files are not as they were written, and what is wrong."""
        for address in plan.steps:
            if record := store.manifest(address):
                self.manifests[address] = record
                self._check_files(address, thorough=False)
            elif store.manifest_path(address).exists():
                self.damaged[address] = str(store.damage(address))
        times = {a: store.manifest_path(a).stat().st_mtime for a in self.manifests}
        self.older = {a for a in times if any(times.get(s, 0) > times[a] for s in self.sources[a])}
        """The steps that are older than one of their inputs, which Snakemake runs again."""

        self.pending: set[str] = set()
        """What a run of the whole study would compute."""
        # Checksums are read for what is published, and for what a pending step will read.
        targets = set(map(plan.address, plan.targets))
        unchecked, checked = targets, set[str]()
        while unchecked:
            for address in sorted(unchecked & self.manifests.keys()):
                self._check_files(address, thorough=True)
            checked |= unchecked
            self.pending = self._pending(targets)
            unchecked = {s for address in self.pending for s in self.sources[address]} - checked

    def contents(self, address: str) -> str | None:
        """Digest of a step's files. It is None for a step that has yet to run."""
        return None if address in self.pending else store.contents(self.manifests[address])

    def _check_files(self, address: str, thorough: bool) -> None:
        files = self.manifests[address]["files"]
        if problem := store.mismatch(store.folder(address), files, thorough):
            self.damaged[address] = problem
            del self.manifests[address]

    def _pending(self, targets: set[str]) -> set[str]:
        """What is missing and needed, and all that follows from that, as Snakemake has it."""
        missing = self.sources.keys() - self.manifests.keys()
        pending = (targets & missing) | self.older
        while True:
            before = len(pending)
            for address, sources in self.sources.items():
                if address in pending or not pending.isdisjoint(sources):
                    pending |= {address} | missing.intersection(sources)
            if len(pending) == before:
                return pending
