import json
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from iclops.core.artefacts import read_arrays, write_arrays
from iclops.core.groups import GroupedRows
from iclops.core.job import Job
from iclops.core.paths import DataSetPath, existing
from iclops.core.settings import as_list, distinct
from iclops.core.weights import prefixed
from iclops.transport.data_files import read_columns, write_columns
from iclops.transport.family import READ_AHEAD, Given, PairFamily
from iclops.transport.pairs.tasks import GroupPairs

Names = Annotated[tuple[str, ...], BeforeValidator(as_list), AfterValidator(distinct)]


class Groups(PairFamily):
    """For a `two_sided` model: a task is to move one [group of a table's
    rows](align.md#score-it-on-your-own-groups) onto another."""

    sentence = "two of the groups in {path}"

    read_keys = "path", "group_column", "label_column", "feature_columns"
    grouped_by, test_prompts = "pair of groups", 2

    path: Annotated[str, existing(DataSetPath)]
    """The path of a table, or of an .npz file. For each group, that file has the samples in an
    array `NAME_x`, and any labels in `NAME_y`."""
    group_column: str = "group"
    """The column that says which group a row is in, by name or by number from 1."""
    label_column: str | None = None
    """A column of labels, which only the metrics use. No method sees them."""
    feature_columns: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()
    """The columns that make up a sample, by name or by number from 1. By default they are all
    columns but the group, ids and labels."""
    sources: Names = ()
    """The groups that are moved. By default every group is."""
    targets: Names = ()
    """The groups that the sources are moved onto. By default every group is a target."""

    def tasks(self, split: str, seed: int, given: Given) -> GroupPairs:
        folder = given.folder
        assert folder is not None
        names = json.loads((folder / "groups.json").read_text())
        rows = GroupedRows(
            **read_arrays(folder, "pairs"), names=names, columns=read_columns(folder)
        )
        chosen = rows.pairs(self.sources, self.targets)
        return GroupPairs(rows, chosen, self.scale_columns, seed, split)

    def _load(self, job: Job) -> None:
        rows = self._rows()
        arrays = {"values": rows.values, "groups": rows.groups}
        if rows.labels is not None:
            arrays["labels"] = rows.labels
        write_arrays(job.out, prefixed("pairs", arrays))
        (job.out / "groups.json").write_text(json.dumps(rows.names))
        write_columns(job.out, rows.columns)

    def _check_files(self) -> None:
        if Path(self.path).stat().st_size < READ_AHEAD:
            self._rows().pairs(self.sources, self.targets)

    def _rows(self) -> GroupedRows:
        from iclops.io.groups import read_groups

        columns = self.group_column, self.label_column, self.feature_columns
        return read_groups(Path(self.path), *columns)
