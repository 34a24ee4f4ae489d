"""The files of flow and mass cytometers, through FlowIO."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from iclops.core.errors import IclopsError
from iclops.core.extras import needing
from iclops.core.notes import log
from iclops.io.files import blamed
from iclops.io.observations import Changes, Observations, unused_name
from iclops.io.sheet import sheet_of
from iclops.io.tables import table_of

_MASS_CYTOMETERS = re.compile("cytof|helios|dvs|fluidigm", re.I)
_RAW = 10**4  # the greatest value; channels that have been transformed end at 4,096 or below
# The values are written as they were read: linear, as floats, and without a gain.
_OUTDATED = re.compile(r"p\d+[eg]|datatype|timestep")
_NOT_MEASURED = re.compile(r"time|event.?length|center|offset|width|residual", re.I)


class Events(Observations):
    """A channel has its marker's name, or else its detector's. Spillover is compensated."""

    has_fixed_columns = True

    def __init__(self, path: Path) -> None:
        with needing("flowio", "cells"):
            from flowio import FlowData

        path.stat()
        with blamed(path, "FCS file"), path.open("rb") as file:
            self.data = data = FlowData(file)
            events, self.spillover = data.as_array(), self._spillover()
            if self.spillover is not None:
                channels, matrix = self.spillover
                events[:, channels] = np.linalg.solve(matrix.T, events[:, channels].T).T
                log.info("%s: compensated with its spillover matrix", path)
        if not len(events):
            raise IclopsError(f"{path} holds no events")
        markers = [each.strip() for each in data.pns_labels]
        pairs = zip(markers, data.pnn_labels, strict=True)
        names = [name if name and markers.count(name) == 1 else other for name, other in pairs]
        frame = pd.DataFrame(events, columns=names)
        super().__init__(table_of(sheet_of(str(path), frame)), frame)

    def _spillover(self) -> tuple[list[int], np.ndarray] | None:
        text = self.data.text.get("spillover") or self.data.text.get("spill") or "0"
        first, *rest = (part.strip() for part in text.split(","))
        if not (count := int(first)):
            return None
        detectors = self.data.pnn_labels
        channels = [detectors.index(n) if n in detectors else int(n) - 1 for n in rest[:count]]
        return channels, np.array(rest[count:], float).reshape(count, count)

    def place(self, column: str | int) -> int:
        is_detector = column in self.data.pnn_labels and column not in self.frame
        return self.data.pnn_labels.index(column) if is_detector else super().place(column)

    def unchecked(self, place: int) -> np.ndarray | None:
        is_measured = not _NOT_MEASURED.fullmatch(self.data.pnn_labels[place])
        return super().unchecked(place) if is_measured else None

    def cofactor(self, place: int) -> float:
        channels = self.data.fluoro_indices
        if place not in channels:
            return 0.0
        if self.data.channels[place + 1]["pne"][0]:  # a logarithmic amplifier, which starts at 1
            return 5.0
        measured = [at for at in channels if self.unchecked(at) is not None]
        greatest = self.frame.iloc[:, measured].max(axis=None)
        if _MASS_CYTOMETERS.search(self.data.text.get("cyt", "")):
            return 5.0 * (greatest > 50)
        return 150.0 * (greatest > _RAW)

    def _save(self, file: Path, suffix: str, changes: Changes) -> None:
        if suffix != ".fcs":
            return super()._save(file, suffix, changes)
        from flowio import create_fcs

        events = self.frame.to_numpy(copy=True)
        events[:, changes.places] = changes.values
        if self.spillover is not None:  # the file keeps its matrix, which a reader will apply
            channels, matrix = self.spillover
            events[:, channels] = events[:, channels] @ matrix
        detectors, markers = list(self.data.pnn_labels), list(self.data.pns_labels)
        if changes.matched is not None:
            events = np.column_stack([events, changes.matched])
            detectors, markers = [*detectors, unused_name(detectors)], [*markers, ""]
        keywords = {k: v for k, v in self.data.text.items() if not _OUTDATED.fullmatch(k)}
        for number, (stated, values) in enumerate(
            zip(self.data.pnr_values, events.T, strict=False), 1
        ):
            keywords[f"p{number}r"] = str(int(np.ceil(max(stated, values.max()))))
        with file.open("wb") as opened:
            create_fcs(opened, events.ravel().tolist(), detectors, markers, keywords)
        return None
