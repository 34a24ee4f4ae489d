from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from iclops.common.paths import DataSetPath, existing
from iclops.common.settings import as_list, distinct
from iclops.transport.family import PairFamily

Names = Annotated[tuple[str, ...], BeforeValidator(as_list), AfterValidator(distinct)]


class Groups(PairFamily):
    """Each pair of [a table's groups](two-sided.md#your-own-groups) is a task, for `two_sided`."""

    path: Annotated[str, existing(DataSetPath)]
    """A table, or an .npz with the arrays `NAME_x` and, for labels, `NAME_y` of each group."""
    group_column: str = "group"
    """The column that says which group a row is in, by name or by number from 1."""
    label_column: str | None = None
    """A column of labels, for the metric `label_accuracy`. No map ever sees them."""
    feature_columns: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()
    """The columns to use, by name or by number from 1. By default all others."""
    sources: Names = ()
    """The groups that are moved. By default all."""
    targets: Names = ()
    """The groups that they are moved onto. By default all."""
