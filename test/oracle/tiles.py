"""Writes golden/tiles.json: what Idefics3's processor makes of images of many sizes, under each setting. Run it after models.py."""

import hashlib

import numpy as np

from chat import picture
from checkpoints import GOLDEN, write_json
from models import tile_processor

SIZES = [(14, 14), (28, 28), (33, 31), (9, 5), (5, 41), (40, 13), (1, 1), (300, 2), (2, 300)]
TINY = [{}, {"do_image_splitting": False}, {"size": {"longest_edge": 41}}, {"size": {"longest_edge": 11}}]
PUBLISHED = {"size": {"longest_edge": 2048}, "max_image_size": {"longest_edge": 512}}


def digest(pixels, patch, merge):
    """Of [tiles, 3, side, side], in the order of a vision tower's input: token by token, and patch by patch within a token."""
    across = pixels.shape[-1] // patch // merge
    side = across * merge * patch
    grid = pixels[..., :side, :side].astype(np.uint8).reshape(-1, 3, across, merge, patch, across, merge, patch)
    return hashlib.sha256(grid.transpose(0, 2, 5, 3, 6, 1, 4, 7).tobytes()).hexdigest()


def case(kwargs, width, height):
    processor = tile_processor(GOLDEN / "idefics3", **kwargs, do_rescale=False, do_normalize=False)
    messages = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": "\nthis?"}]}]
    text = processor.tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
    inputs = processor(text=[text], images=[picture(width, height)], return_tensors="np")
    facts = {"ids": inputs["input_ids"][0].tolist(), "sha256": digest(inputs["pixel_values"][0], 3, 2)}
    return {"kwargs": kwargs, "width": width, "height": height, **facts}


def published(width, height, **kwargs):
    processor = tile_processor(GOLDEN / "idefics3", **{**PUBLISHED, **kwargs}, do_rescale=False, do_normalize=False).image_processor
    pixels = processor(images=[picture(width, height)], return_tensors="np")["pixel_values"][0]
    return {"kwargs": kwargs, "width": width, "height": height, "tiles": len(pixels), "sha256": digest(pixels, 16, 4)}


if __name__ == "__main__":
    tiny = [case(kwargs, *size) for kwargs in TINY for size in SIZES] + [case({"do_resize": False}, *size) for size in SIZES[:-2]]
    large = [published(1080, 2400), published(160, 210, do_image_splitting=False), published(700, 30, size={"longest_edge": 5000})]
    write_json(GOLDEN / "tiles.json", {"tiny": tiny, "published": {"settings": PUBLISHED, "cases": large}})
