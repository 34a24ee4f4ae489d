"""`iclops transport` and `iclops align` with a two-sided model."""

import warnings
from argparse import Namespace
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from iclops.core.atomic import replacing
from iclops.core.errors import IclopsError
from iclops.core.notes import counted, listed
from iclops.io.images import Picture, read_picture
from iclops.io.observations import Observations, in_memory
from iclops.io.outputs import PICTURE_FORMATS, pictures_in
from iclops.transport.trained import two_sided as trained
from iclops.transport.trained.aligning import Correction, aligned, aligned_batches
from iclops.transport.trained.colours import recoloured
from iclops.transport.trained.samples import Options


def transport(arguments: Namespace, model: trained.TwoSidedTransporter) -> None:
    if arguments.source is None:
        raise IclopsError("a two-sided model needs samples of the source too; give --source")
    if arguments.n is not None or arguments.latent:
        raise IclopsError(
            "-n and --latent do not apply to a two-sided model, which moves --source or --query"
        )
    files = [arguments.source, arguments.target, arguments.query or arguments.source, arguments.out]
    pictures = pictures_in(files)
    if pictures and (others := [file for file in files if file not in pictures]):
        raise IclopsError(
            f"{pictures[0]} is a picture and {others[0]} is not; "
            "the samples and --out must all be pictures, or all tables"
        )
    if pictures:
        _transfer_colours(arguments, model)
        return
    prompted = model.condition(arguments.target, arguments.source, **_options(arguments))
    _write(arguments, trained.transport(prompted, arguments.query))


def align(arguments: Namespace, model: trained.TwoSidedTransporter) -> None:
    network, options, force = model.aligner(), Options.of(_options(arguments)), arguments.force
    if arguments.target:
        found = aligned(
            network, arguments.target, arguments.source, arguments.query, options, force
        )
    else:
        table, batch, reference = arguments.source, arguments.batch, arguments.reference
        found = aligned_batches(network, table, batch, reference, options, force)
    matched = found.changes.matched
    assert matched is not None
    for name, rows in found.batches.items():
        lone = rows[~matched[rows]] + 1
        which = f" (rows {listed(lone)})" if len(lone) else ""
        print(
            f"Aligned {name} to {found.reference}: {len(lone):,} of {counted(len(rows), 'row')} "
            f"found no counterpart{which}"
        )
    _write(arguments, found)
    if arguments.out.suffix.lower() == ".npy" and not matched.all():
        print("Any other format than .npy has a column `matched`, which marks all those rows")


def _options(arguments: Namespace) -> dict[str, Any]:
    return {each.name: getattr(arguments, each.name) for each in fields(Options)}


def _write(arguments: Namespace, moved: Correction) -> None:
    moved.given.write(arguments.out, moved.changes)
    if arguments.picture:
        from iclops.transport.report.before_after import draw_before_after

        sides = moved.target, moved.before, moved.changes.values
        seen = moved.coordinates.of if moved.before.shape[1] > 2 else np.asarray
        target, before, after = map(seen, sides)
        rest = moved.batches, moved.changes.matched, moved.names
        draw_before_after(arguments.picture, (moved.reference, target), before, after, *rest)


def _transfer_colours(arguments: Namespace, model: trained.TwoSidedTransporter) -> None:
    from PIL import Image

    given = _options(arguments) | {"picture": arguments.picture, "scale_columns": None}
    if unfit := [name for name, value in given.items() if value is not None]:
        raise IclopsError(f"--{unfit[0].replace('_', '-')} does not apply to pictures")
    source, target, out = arguments.source, arguments.target, arguments.out
    query = arguments.query or source
    pictures = {file: read_picture(file) for file in dict.fromkeys([source, target, query])}
    channels = max(picture.pixels.shape[2] for picture in pictures.values())
    pixels, opacity = pictures[query]
    if opacity is not None and PICTURE_FORMATS[out.suffix.lower()] == "JPEG":
        raise IclopsError(f"{query} is partly transparent, which {out} cannot be; write a .png")
    start, end = (_visible(file, pictures[file], channels) for file in (source, target))
    every, scale = list(range(channels)), bool(arguments.scale_columns)
    with warnings.catch_warnings():  # any photo has more pixels than the map reads
        warnings.filterwarnings("ignore", ".*the map is made from")
        prompted = model.condition(end, start, columns=every, scale_columns=scale)
    moved = recoloured(prompted.transport, _fractions(query, pixels, channels))
    layers = np.rint(255 * moved).astype(np.uint8).reshape(*pixels.shape[:2], channels)
    if opacity is not None:
        layers = np.concatenate([layers, opacity], axis=2)
    image = Image.fromarray(layers[..., 0] if layers.shape[2] == 1 else layers)
    with replacing(out) as partial:
        image.save(partial, PICTURE_FORMATS[out.suffix.lower()], quality=95, compress_level=3)
    print(f"Wrote {out}: {image.width} × {image.height} pixels")


def _visible(file: Path, picture: Picture, channels: int) -> Observations:
    """The colours of the pixels that are not wholly transparent."""
    colours = _fractions(file, picture.pixels, channels)
    if picture.opacity is not None:
        colours = colours[picture.opacity.ravel() > 0]
    if not len(colours):
        raise IclopsError(f"{file} is wholly transparent, so it has no colours")
    return in_memory(str(file), colours)


def _fractions(file: Path, pixels: np.ndarray, channels: int) -> np.ndarray:
    """One pixel a row, from 0 for black to 1 for white."""
    if pixels.dtype.kind != "u":
        raise IclopsError(f"{file} holds {pixels.dtype} values; save it with 8 bits a colour")
    rows = pixels.reshape(-1, pixels.shape[2]) / np.iinfo(pixels.dtype).max
    return np.broadcast_to(rows, (len(rows), channels))
