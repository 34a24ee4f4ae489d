"""Read images through Pillow, as a viewer shows them, and on one scale."""

import io
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.notes import counted, log

IMAGE_ENDINGS = {
    ".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".tif", ".tiff", ".webp", ".gif",
    ".pbm", ".pgm", ".ppm", ".pnm",
}  # fmt: skip
_DARK = 64


class Picture(NamedTuple):
    pixels: np.ndarray
    """The pixels have the shape (height, width, colours), and the file's own bit depth."""
    opacity: np.ndarray | None = None
    """The opacity has the shape (height, width, 1). It is None if nothing is transparent."""


def decode_image(data: bytes) -> Picture:
    from PIL import Image, ImageOps

    with Image.open(io.BytesIO(data)) as image:
        # A camera's MPO is a JPEG with previews after it.
        if (pages := getattr(image, "n_frames", 1)) > 1 and image.format != "MPO":
            raise ValueError(f"it has {pages} pages; save each as a file of its own")
        is_deep = image.mode.startswith(("I", "F"))
        if not is_deep and _has_16_bits(image):
            raise ValueError(
                "it has 16 bits a colour, of which Pillow keeps 8; save it with 8, or as .npy"
            )
        upright = ImageOps.exif_transpose(image)
        if is_deep:
            is_16_bits = image.mode.startswith("I;16") or image.format in ("PNG", "PPM")
            depth = np.uint16 if is_16_bits and image.mode != "F" else None
            return Picture(np.atleast_3d(np.asarray(upright, depth)))
        mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
        profile = image.info.get("icc_profile")
        if not upright.has_transparency_data:
            return Picture(_in_srgb(upright, mode, profile))
        upright = upright.convert(f"{mode}A")
        opacity = np.asarray(upright)[..., -1:]
        return Picture(_in_srgb(upright, mode, profile), opacity if opacity.min() < 255 else None)


def _in_srgb(image: Any, mode: str, profile: bytes | None) -> np.ndarray:
    """Pillow gives the stored numbers, which mean other colours under a file's own profile."""
    if profile:
        from PIL import ImageCms

        with suppress(OSError, ImageCms.PyCMSError):  # viewers ignore a damaged profile too
            own = ImageCms.ImageCmsProfile(io.BytesIO(profile))
            stored = {"GRAY": "L", "CMYK": "CMYK"}.get(own.profile.xcolor_space.strip(), "RGB")
            srgb = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image.convert(stored), own, srgb, outputMode="RGB")
    return np.atleast_3d(np.asarray(image.convert(mode)))


def read_picture(path: Path) -> Picture:
    data = path.read_bytes()
    try:
        picture = decode_image(data)
    except Exception as error:  # a damaged file raises whatever its decoder runs into
        message = "no known kind of picture" if "identify" in str(error) else error
        raise IclopsError(f"{path} cannot be read: {message}") from error
    height, width, colours = picture.pixels.shape
    log.info("%s: %d × %d pixels, in %s", path, width, height, "colour" if colours > 1 else "grey")
    return picture


def _has_16_bits(image: Any) -> bool:
    """Pillow's mode does not say, but the instructions for its decoder do."""
    if image.format == "PPM":
        return any(
            codec != "raw" and image.mode == "RGB" and args[-1] > 255
            for codec, *_, args in image.tile
        )
    if image.format == "TIFF":
        return 16 in image.tag_v2.get(258, ())  # BitsPerSample
    return image.format == "PNG" and any("16" in str(args) for *_, args in image.tile)


def on_one_scale(root: Path, pictures: dict[Path, Picture]) -> list[np.ndarray]:
    """Opaque images with one number of colours and one value for white."""
    images = _opaque(root, list(pictures.values()))
    depths = {image.dtype.name: file for file, image in zip(pictures, images, strict=True)}
    if depths.keys() == {"uint8", "uint16"}:
        log.info("%s: 16-bit images, such as %s, are scaled to 0 to 255", root, depths["uint16"])
        images = [(i / (257 if i.dtype == np.uint16 else 1)).astype(np.float32) for i in images]
    elif len(depths) > 1:
        (one, first), (other, second), *_ = depths.items()
        raise IclopsError(
            f"{root / first} holds {one} and {second} holds {other}, which have no common scale"
        )
    if any(image.shape[2:] == (3,) for image in images):
        images = [np.repeat(i, 3, axis=2) if i.shape[2:] == (1,) else i for i in images]
    return images


def _opaque(root: Path, pictures: list[Picture]) -> list[np.ndarray]:
    inks = [pixels[alpha[..., 0] > 0] for pixels, alpha in pictures if alpha is not None]
    if not inks:
        return [picture.pixels for picture in pictures]
    ink = np.concatenate([np.broadcast_to(each, (len(each), 3)) for each in inks])
    if len(inks) == len(pictures) and (ink == ink[:1]).all():
        log.info("%s: the images have one colour, so their opacity is taken as the image", root)
        return [opacity for _, opacity in pictures if opacity is not None]
    backgrounds = [255, 0, 128] if len(ink) and ink.mean() < _DARK else [0, 255, 128]
    # The first that hides the fewest images' ink.
    background = min(backgrounds, key=lambda grey: sum(_vanishes(each, grey) for each in inks))
    log.info(
        "%s: %s with transparency put on %s",
        *(root, counted(len(inks), "image"), {0: "black", 128: "grey", 255: "white"}[background]),
    )
    return [
        pixels
        if opacity is None
        else np.rint(background + opacity / 255 * (pixels - float(background))).astype(np.uint8)
        for pixels, opacity in pictures
    ]


def _vanishes(ink: np.ndarray, background: int) -> bool:
    return bool(len(ink) and np.abs(ink.astype(int) - background).max() < _DARK / 2)
