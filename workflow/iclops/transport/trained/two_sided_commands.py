"""`iclops transport` with a two-sided model, on tables or on pictures."""

from argparse import Namespace
from pathlib import Path

import numpy as np

from iclops.core.atomic import replacing
from iclops.core.errors import IclopsError
from iclops.io.columns import Table
from iclops.io.images import Picture, read_picture
from iclops.io.in_memory import as_table
from iclops.io.outputs import PICTURE_FORMATS, pictures_in, write_samples
from iclops.io.tables import open_table
from iclops.transport.trained import two_sided as trained
from iclops.transport.trained.colours import recoloured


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
    target, source = open_table(arguments.target), open_table(arguments.source)
    query = arguments.query and open_table(arguments.query, target.width)
    prompted = model.condition(target, source, scale_columns=arguments.scale_columns)
    answer = trained.transport(prompted, query)
    write_samples(arguments.out, answer.values, answer.names, "x")


def _transfer_colours(arguments: Namespace, model: trained.TwoSidedTransporter) -> None:
    from PIL import Image

    source, target, out = arguments.source, arguments.target, arguments.out
    query = arguments.query or source
    pictures = {file: read_picture(file) for file in dict.fromkeys([source, target, query])}
    channels = max(picture.pixels.shape[2] for picture in pictures.values())
    pixels, opacity = pictures[query]
    if opacity is not None and PICTURE_FORMATS[out.suffix.lower()] == "JPEG":
        raise IclopsError(f"{query} is partly transparent, which {out} cannot be; write a .png")
    start, end = (_visible(file, pictures[file], channels) for file in (source, target))
    prompted = model.condition(end, start, scale_columns=bool(arguments.scale_columns))
    moved = recoloured(prompted.transport, _fractions(query, pixels, channels))
    layers = np.rint(255 * moved).astype(np.uint8).reshape(*pixels.shape[:2], channels)
    if opacity is not None:
        layers = np.concatenate([layers, opacity], axis=2)
    image = Image.fromarray(layers[..., 0] if layers.shape[2] == 1 else layers)
    with replacing(out) as partial:
        image.save(partial, PICTURE_FORMATS[out.suffix.lower()], quality=95, compress_level=3)
    print(f"Wrote {out}: {image.width} × {image.height} pixels")


def _visible(file: Path, picture: Picture, channels: int) -> Table:
    """The colours of the pixels that are not wholly transparent."""
    colours = _fractions(file, picture.pixels, channels)
    if picture.opacity is not None:
        colours = colours[picture.opacity.ravel() > 0]
    if not len(colours):
        raise IclopsError(f"{file} is wholly transparent, so it has no colours")
    return as_table(str(file), colours, channels)


def _fractions(file: Path, pixels: np.ndarray, channels: int) -> np.ndarray:
    """One pixel a row, from 0 for black to 1 for white."""
    if pixels.dtype.kind != "u":
        raise IclopsError(f"{file} holds {pixels.dtype} values; save it with 8 bits a colour")
    rows = pixels.reshape(-1, pixels.shape[2]) / np.iinfo(pixels.dtype).max
    return np.broadcast_to(rows, (len(rows), channels))
