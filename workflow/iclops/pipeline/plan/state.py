"""Which of a plan's steps the store holds, which of those are sound, and which must run."""

from typing import Any

from iclops.pipeline import store
from iclops.pipeline.code import change_in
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
        self.outdated: dict[str, str] = {}
        """The stored steps that were made from something that has changed since, and what."""
        targets = set(map(plan.address, plan.targets))
        for address in plan.steps:
            self._inspect(address)
        self.pending: set[str] = set()
        """What a run of the whole study would compute."""
        # Checksums are read for what is published, and for what a pending step will read.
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

    def _inspect(self, address: str) -> None:
        inherited = [self.outdated[each] for each in self.sources[address] if each in self.outdated]
        record = store.manifest(address)
        if inherited:
            self.outdated[address] = inherited[0]
        elif record is None:
            if store.manifest_path(address).exists():
                self.damaged[address] = str(store.damage(address))
        elif cause := self._change_since(address, record):
            self.outdated[address] = cause
        else:
            self.manifests[address] = record
            self._check_files(address, thorough=False)

    def _check_files(self, address: str, thorough: bool) -> None:
        files = self.manifests[address]["files"]
        if problem := store.mismatch(store.folder(address), files, thorough):
            self.damaged[address] = problem
            del self.manifests[address]

    def _change_since(self, address: str, record: dict[str, Any]) -> str | None:
        """A step's trace is known only once it has run, so that is not in its key."""
        if cause := change_in(record):
            return cause
        for source in self.sources[address]:
            made_from = record["inputs"][store.key_of(source)]
            if source in self.manifests and store.contents(self.manifests[source]) != made_from:
                return f"{store.title_of(source)} was computed again, with another result"
        return None

    def _pending(self, targets: set[str]) -> set[str]:
        """What is missing and needed, and all that follows from that, as Snakemake has it."""
        missing = self.sources.keys() - self.manifests.keys()
        pending = targets & missing
        while True:
            before = len(pending)
            for address, sources in self.sources.items():
                if address in pending or not pending.isdisjoint(sources):
                    pending |= {address} | missing.intersection(sources)
            if len(pending) == before:
                return pending
