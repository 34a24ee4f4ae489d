from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from iclops.core.paths import DataSetPath, existing
from iclops.core.settings import as_list, distinct
from iclops.transport.family import PairFamily

Names = Annotated[tuple[str, ...], BeforeValidator(as_list), AfterValidator(distinct)]


class Groups(PairFamily):
    """For a `two_sided` model: a task is to move one [group of a table's
    rows](two-sided.md#your-own-groups) onto another."""

    path: Annotated[str, existing(DataSetPath)]
    """The path of a table, or of an .npz file. For each group, that file has the samples in an
    array `NAME_x`, and any labels in `NAME_y`."""
    group_column: str = "group"
    """The column that says which group a row is in, by name or by number from 1."""
    label_column: str | None = None
    """A column of labels, which only the metric `label_accuracy` uses. No method sees them."""
    feature_columns: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()
    """The columns that make up a sample, by name or by number from 1. By default they are all
    columns but the group, ids and labels."""
    sources: Names = ()
    """The groups that are moved. By default every group is."""
    targets: Names = ()
    """The groups that the sources are moved onto. By default every group is a target."""
