"""Writes golden/configs.json: the last logits of models.py's checkpoints with YaRN, and with a tied head stored in each way.

`config` is merged into config.json, where null removes a key. `head` says what is stored as lm_head.weight.
"""

import json
import shutil
import tempfile
from pathlib import Path

import torch
from checkpoints import GOLDEN, model_class, write_json
from safetensors.torch import load_file, save_file

IDS = [7 + (5 * at * at + at) % 40 for at in range(48)]
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 128}
NEW = {"rope_scaling": None, "rope_theta": None}

ROPE = {
    "rope_scaling": ("qwen3", {"rope_scaling": YARN}),
    "type for rope_type": ("qwen2", {"rope_scaling": {**YARN, "rope_type": None, "type": "yarn"}}),
    "rope_parameters": ("qwen3", {**NEW, "rope_parameters": {**YARN, "rope_theta": 300.0}}),
    "no original length": ("qwen3", {"rope_scaling": {"rope_type": "yarn", "factor": 2.0}}),
    "the original length at the top": ("llama-tied", {"rope_scaling": YARN, "original_max_position_embeddings": 32}),
    "attention_factor and betas": ("qwen3", {"rope_scaling": {**YARN, "attention_factor": 0.8, "beta_fast": 8, "beta_slow": 2}}),
    "mscale, not truncated": ("qwen3", {"rope_scaling": {**YARN, "mscale": 2.0, "mscale_all_dim": 0.5, "truncate": False}}),
    "Qwen2.5-VL": ("qwen2.5-vl", {"rope_scaling": {**YARN, "rope_type": None, "type": "yarn"}}),
    "Qwen3-VL": ("qwen3-vl", {"text_config": {"rope_scaling": YARN}}),
    "linear": ("qwen3", {"rope_scaling": {"rope_type": "linear", "factor": 4.0}}),
}
TIED = {"tie_word_embeddings": True}
HEADS = {
    "another head": ("qwen3", TIED, "other"),
    "a head that differs in its last value": ("qwen3", TIED, "nearly"),
    "an equal head": ("qwen3", TIED, "equal"),
    "a head and no embeddings": ("qwen3", TIED, "alone"),
    "an equal head, not tied": ("qwen3", {"tie_word_embeddings": False}, "equal"),
    "Qwen2.5-VL's own head": ("qwen2.5-vl", TIED, None),
    "Idefics3's own head": ("idefics3", TIED, None),
}


def merged(base, changes):
    values = {key: merged(base.get(key) or {}, value) if isinstance(value, dict) else value for key, value in changes.items()}
    return {key: value for key, value in {**base, **values}.items() if value is not None}


def store_head(file, head):
    tensors = load_file(file)
    weight = tensors.pop("model.embed_tokens.weight") if head == "alone" else tensors["model.embed_tokens.weight"].clone()
    if head == "nearly":
        weight[-1, -1] = 1
    save_file({**tensors, "lm_head.weight": -weight if head == "other" else weight}, file, {"format": "pt"})


@torch.no_grad()
def case(checkpoint, changes, head=None):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(shutil.copytree(GOLDEN / checkpoint, Path(scratch) / "model"))
        config = merged(json.loads((folder / "config.json").read_text()), changes)
        write_json(folder / "config.json", config)
        if head:
            store_head(folder / "model.safetensors", head)
        model = model_class(folder).from_pretrained(folder, dtype=torch.float32, attn_implementation="eager").eval()
        logits = [round(value, 6) for value in model(input_ids=torch.tensor([IDS])).logits[0, -1].tolist()]
        tied = model.lm_head.weight is model.get_input_embeddings().weight
        return {"checkpoint": checkpoint, "config": changes, "head": head, "tied": tied, "logits": logits}


groups = {"rope": ROPE, "heads": HEADS}
write_json(
    GOLDEN / "configs.json", {"ids": IDS, **{key: {name: case(*spec) for name, spec in group.items()} for key, group in groups.items()}}
)
