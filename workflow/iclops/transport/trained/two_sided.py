"""A trained two-sided model, which maps any sample onto any other and removes batch effects."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

from iclops.io.in_memory import like
from iclops.io.observations import Changes
from iclops.transport.pairs.fitted_map import MOST_PARTS, FittedMap
from iclops.transport.trained.aligning import Correction, aligned, aligned_batches
from iclops.transport.trained.networks import TwoSidedNetworks
from iclops.transport.trained.samples import Options, Pair


@dataclass(frozen=True)
class PromptedMap:
    """The map from one source to one target."""

    _map: FittedMap
    _pair: Pair

    def transport(self, query: Any = None) -> Any:
        """Move these points, or else the source's."""
        return _answer(self, query, query)


def transport(prompted: PromptedMap, query: Any) -> Correction:
    """The moved columns take each other's places, so as to stand in the target's order."""
    pair = prompted._pair
    side, seen = pair.queried(query), pair.coordinates
    values = seen.restored(side.rows.values, prompted._map(seen.of(side.rows.values)))
    changes = Changes(side.rows.places, values)
    if not side.given.has_fixed_columns:
        names = pair.target.rows.names or pair.source.rows.names
        changes = Changes(sorted(side.rows.places), values, names=names)
    return Correction.of_pair(pair, side, changes)


def _answer(prompted: PromptedMap, query: Any, example: Any) -> Any:
    """A plain array, or a tensor if `example` is one, unless the source has more to carry."""
    moved, source = transport(prompted, query), prompted._pair.source
    if source.given.has_fixed_columns or source.given.table.width > len(source.rows.places):
        return moved.given.updated(moved.changes)
    return like(example, moved.changes.values)


class TwoSidedTransporter(TwoSidedNetworks):
    """A sample is an array, a tensor, a sparse matrix, a DataFrame or an AnnData, one point a row.

    A vector is samples of one dimension. Columns with names are matched by name, and text, ids and
    labels are carried along. Each method takes these keywords:

    - `source_weights`, `target_weights`: a weight for each row, or the name of their column.
    - `columns`, `carry`: the columns to move, or those to leave as they are.
    - `layer`, `embedding`: the matrix of an AnnData to use in place of X.
    - `scale_columns`: whether each column counts in units of its own spread. By default it does,
      with a warning, if the columns seem to be in different units.
    - `cofactor`: compare the values as arsinh(x / cofactor).
    """

    commands = "iclops.transport.trained.two_sided_commands"

    def transport(self, target: Any, source: Any = None, query: Any = None, **options: Any) -> Any:
        """Move `query`, or else `source` itself, by the optimal map from `source` onto `target`.

        The answer is an array with the columns of `target`. If the source has further
        columns or is an AnnData, the answer has the type of what was moved.
        """
        return _answer(self.condition(target, source, **options), query, target)

    def condition(self, target: Any, source: Any, **options: Any) -> PromptedMap:
        """Read the two samples once. The result's `transport(query)` then moves any points."""
        pair = Pair.read(target, source, Options.of(options), aligns=False)
        samples = pair.samples
        for side, sample in zip((pair.source, pair.target), samples, strict=True):
            if len(sample.mass) > (most := MOST_PARTS * self.longest):
                warnings.warn(
                    f"{side.given.where}: the map is made from {most:,} of its "
                    f"{len(sample.mass):,} points, evenly spaced by their distance from the mean. "
                    f"It is the mean of {MOST_PARTS} maps, each from {self.longest:,}",
                    stacklevel=2,
                )
        rows = pair.source.rows  # copied, since the user may go on to change the array
        source = replace(pair.source, rows=replace(rows, values=rows.values.copy()))
        fitted = FittedMap(self.network(), *samples, self.longest)
        return PromptedMap(fitted, replace(pair, source=source))

    def align(
        self,
        target: Any,
        source: Any = None,
        query: Any = None,
        *,
        return_matched: bool = False,
        force: bool = False,
        **options: Any,
    ) -> Any:
        """The rows of `source`, or else of `query`, as if they had been measured with `target`.

        The answer has the type and the columns of what was moved. With `return_matched`, it comes
        with an array that says whether each row has a counterpart in the target. Samples with
        nothing in common are refused, unless `force` is set.
        """
        found = aligned(self.aligner(), target, source, query, Options.of(options), force)
        return found.answer(return_matched)

    def align_batches(
        self,
        table: Any,
        batch: Any,
        reference: Any = None,
        *,
        return_matched: bool = False,
        force: bool = False,
        **options: Any,
    ) -> Any:
        """Align all batches of one table to `reference`, which by default is the largest.

        `batch` is a column's name, or a label for each row. `source_weights` weighs all rows.
        """
        found = aligned_batches(self.aligner(), table, batch, reference, Options.of(options), force)
        return found.answer(return_matched)
