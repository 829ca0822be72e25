"""Encode images of a few colors as indexed PNG files. This module does not import matplotlib.

Encoding dominates the cost of a small image. These files use one byte per pixel instead of four, and no row filters.
"""

import base64
import struct
import zlib
from collections.abc import Sequence
from functools import cache

import numpy as np

_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_INDEXED_COLOR_TYPE = 3


def encode_data_url(png: bytes) -> str:
    """Return the PNG file `png` as a `data:` URL."""
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"


def encode_mask_png(alpha: np.ndarray, color: str) -> bytes:
    """Return a PNG of one hex `color` on a transparent background. `alpha` is uint8, of shape (row, column)."""
    return _encode_indexed_png(alpha, _parse_color(color) * 256, bytes(range(256)), compression_level=1)


def encode_palette_png(
    alpha: np.ndarray, color_indices: np.ndarray, colors: Sequence[str], background: str
) -> bytes:
    """Return an opaque PNG of up to four hex `colors`, blended with `background`.

    `alpha` and `color_indices` are uint8, of shape (row, column). A palette index holds the color index in its two
    high bits, and the alpha in the other six.
    """
    palette_indices = (color_indices << 6) | (alpha >> 2)
    return _encode_indexed_png(
        palette_indices, _build_palette(tuple(colors), background), b"", compression_level=3
    )


@cache
def _build_palette(colors: tuple[str, ...], background: str) -> bytes:
    """Return the RGB bytes of 64 blends from `background` to each of `colors`."""
    rgb_values = np.array([list(_parse_color(color)) for color in colors])[:, None]
    weights = np.linspace(0, 1, 64)[:, None]
    blends = weights * rgb_values + (1 - weights) * list(_parse_color(background))
    return np.rint(blends).astype(np.uint8).tobytes()


def _parse_color(color: str) -> bytes:
    return bytes.fromhex(color.removeprefix("#"))


def _encode_indexed_png(
    indices: np.ndarray, palette: bytes, palette_alpha: bytes, compression_level: int
) -> bytes:
    """Return a PNG of the `palette` entries at `indices`. If `palette_alpha` is empty, the image is opaque."""
    height, width = indices.shape
    scanlines = np.zeros((height, width + 1), dtype=np.uint8)  # each starts with its filter type, 0 for none
    scanlines[:, 1:] = indices
    chunks = [
        _encode_chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, _INDEXED_COLOR_TYPE, 0, 0, 0)),
        _encode_chunk(b"PLTE", palette),
    ]
    if palette_alpha:
        chunks.append(_encode_chunk(b"tRNS", palette_alpha))
    chunks.append(_encode_chunk(b"IDAT", zlib.compress(scanlines.data, compression_level)))
    chunks.append(_encode_chunk(b"IEND", b""))
    return _PNG_SIGNATURE + b"".join(chunks)


def _encode_chunk(chunk_type: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + chunk_type + data + struct.pack(">I", zlib.crc32(chunk_type + data))
