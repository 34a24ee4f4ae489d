"""How `iclops.load` opens a model of this kind."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from iclops.core.errors import IclopsError
from iclops.core.notes import withheld
from iclops.core.origin import source_table
from iclops.core.stored import StoredModel
from iclops.core.weights import Arrays


def open_model(file: Path, description: dict[str, Any], arrays: Arrays) -> StoredModel:
    """Only a model that was trained to move one source says which that is."""
    if "source" not in description:
        from iclops.transport.trained.two_sided import TwoSidedTransporter

        return TwoSidedTransporter(file, description, arrays)
    from iclops.transport.trained.one_source import TrainedTransporter

    model = TrainedTransporter(file, description, arrays)
    # Its file holds no rows of a table, but its study may still have the very same table.
    if "source_digest" in description and (table := source_table(file)):
        from iclops.io.tables import read_source

        with suppress(IclopsError, OSError), withheld():
            rows = read_source(table, model.dim, description["source_columns"]).values
            found = model.with_source(model.source_units.standard(rows))
            if found.source.digest == description["source_digest"]:
                return replace(found, tables=(table,))
    return model
