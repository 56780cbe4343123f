"""Writes golden/image-modes.json: small picture files of every mode and orientation, and the pixels that transformers' load_image gives."""

import base64
import io
import json
import struct
import zlib
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageCms
from transformers.image_utils import load_image

WIDTH, HEIGHT = 6, 4
rng = np.random.default_rng(0)


def noise(mode):
    return Image.frombytes(mode, (WIDTH, HEIGHT), rng.bytes(WIDTH * HEIGHT * 4))


def saved(image, format, orientation=None, **options):
    if orientation is not None:
        options["exif"] = Image.Exif()
        options["exif"][ExifTags.Base.Orientation] = orientation
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def deep_png(colour_type, channels):
    """Pillow cannot write 16 bits of colour."""

    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    rows = b"".join(b"\0" + rng.bytes(WIDTH * channels * 2) for _ in range(HEIGHT))
    header = b"IHDR" + struct.pack(">IIBBBBB", WIDTH, HEIGHT, 16, colour_type, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT" + zlib.compress(rows)) + chunk(b"IEND")


profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
palette = noise("RGB").quantize(8)
FILES = {
    **{f"JPEG, orientation {turn}": saved(noise("RGB"), "JPEG", turn, optimize=True) for turn in range(10)},
    **{f"{format}, orientation 6": saved(noise("RGB"), format, 6) for format in ("PNG", "WEBP", "TIFF")},
    **{f"JPEG, {mode}": saved(noise(mode), "JPEG", optimize=True) for mode in ("L", "CMYK")},
    **{f"PNG, {mode}": saved(noise(mode), "PNG") for mode in ("1", "L", "LA", "RGBA")},
    **{f"TIFF, {mode}": saved(noise(mode), "TIFF") for mode in ("1", "LA", "RGBA", "CMYK")},
    "JPEG, CMYK, orientation 8": saved(noise("CMYK"), "JPEG", 8, optimize=True),
    "JPEG, progressive": saved(noise("RGB"), "JPEG", progressive=True),
    "JPEG, with a profile": saved(noise("RGB"), "JPEG", icc_profile=profile, optimize=True),
    "PNG, RGBA, orientation 5": saved(noise("RGBA"), "PNG", 5),
    "PNG, palette": saved(palette, "PNG"),
    "PNG, palette with transparency": saved(palette, "PNG", transparency=2),
    "PNG, RGB of 16 bits": deep_png(2, 3),
    "PNG, RGBA of 16 bits": deep_png(6, 4),
    "WEBP, RGBA": saved(noise("RGBA"), "WEBP", lossless=True),
    "WEBP, animated": saved(noise("RGB"), "WEBP", lossless=True, save_all=True, append_images=[noise("RGB")]),
    "GIF, animated": saved(palette, "GIF", save_all=True, append_images=[noise("RGB").quantize(8)]),
}

cases = {}
for name, file in FILES.items():
    encoded = base64.b64encode(file).decode()
    image = load_image(encoded)
    cases[name] = {"file": encoded, "size": image.size, "rgb": base64.b64encode(image.tobytes()).decode()}
(Path(__file__).parent / "golden" / "image-modes.json").write_text(json.dumps(cases) + "\n")
