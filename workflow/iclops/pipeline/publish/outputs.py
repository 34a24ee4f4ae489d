"""The files of one publishing rule: an experiment's, or the study's own."""

from typing import NamedTuple

from iclops.pipeline import store

_OF_A_STUDY = "claims.parquet", "claims.csv", "claims.tex"
_OF_AN_EXPERIMENT = "summary.csv", "tables.tex", "experiment.json"


class Outputs(NamedTuple):
    address: str
    """The address of the job that publishes them."""
    folder: str
    main_file: str
    """The output that stands for them all as a target."""
    record: str
    """The file that lists what was last published."""
    sources: list[str]
    """The addresses of the steps that they are copied from."""
    figure_names: list[str]
    model_names: list[str]
    other_names: list[str]

    def manifests(self) -> list[str]:
        return [str(store.manifest_path(address)) for address in self.sources]

    def stamp(self, wildcards: object = None) -> list[str]:
        """The file that is newer than the outputs whenever they are stale. See `run/stamps.py`.

        A dry run of a study that was never published leaves no trace, and so has no stamp.
        """
        path = store.stamp_path(self.address)
        return [str(path)] if path.exists() else []

    def figures(self, ending: str) -> list[str]:
        return [f"{self.folder}/{name}.{ending}" for name in self.figure_names]

    def models(self) -> list[str]:
        return [f"{self.folder}/{name}" for name in self.model_names]

    def others(self) -> list[str]:
        return [f"{self.folder}/{name}" for name in self.other_names]

    def files(self) -> list[str]:
        is_study = self.main_file.endswith(".html")
        tables = _OF_A_STUDY if is_study else _OF_AN_EXPERIMENT
        named = [self.main_file, *(f"{self.folder}/{name}" for name in tables)]
        return [*named, *self.figures("png"), *self.figures("pdf"), *self.models(), *self.others()]

    @property
    def log(self) -> str:
        return str(store.log_path(self.address))
