"""Writes golden/<checkpoint>/: a checkpoint, an adapter, and the logits, gradients and greedy replies of transformers and PEFT."""

import json
import shutil
import sys
from pathlib import Path

import torch
from peft import PeftModel
from PIL import Image
from safetensors.torch import save_file
from transformers import AutoImageProcessor, AutoProcessor, AutoTokenizer, Idefics3ImageProcessorPil
from transformers import Qwen2_5_VLProcessor, Qwen2VLVideoProcessor, Qwen3VLProcessor, Qwen3VLVideoProcessor

from checkpoints import CHECKPOINTS, GOLDEN, load_model, write_adapter, write_checkpoint, write_json

TEMPERATURE = 0.8
ENTROPY_COEF = 0.3
MAX_NEW_TOKENS = 14

# (height, width). `wide` and `twin` give the same tokens, and differ only in their pixels.
IMAGES = {"wide": (16, 32), "twin": (16, 32), "tall": (24, 8)}


def message(role, *parts):
    if len(parts) == 1 and parts[0] not in IMAGES:
        return {"role": role, "content": parts[0]}
    content = [{"type": "image", "image": part} if part in IMAGES else {"type": "text", "text": part} for part in parts]
    return {"role": role, "content": content}


def chats(sees):
    """Prompts with their replies. They fork inside prompts and inside replies, repeat, and continue one another."""
    system = message("system", "be brief.")
    first = [system, message("user", "where is the cat?")]
    if not sees:
        return [
            (first, ["on the mat.<|im_end|>", "on the stairs", "on the mat.<|im_end|>", "on", "x"]),
            ([message("user", "sing")], ["la la<|endoftext|>"]),
            (first + [message("assistant", "on the mat."), message("user", "and now?")], ["in the garden.<|im_end|>", "gone"]),
            ([system, message("user", "where is the key?")], ["under a stone.<|im_end|>"]),
        ]
    pair = [system, message("user", "wide", "or", "tall", "?")]
    return [
        (pair, ["on the left.<|im_end|>", "on the right", "on the left.<|im_end|>", "on", "x"]),
        (first, ["on the mat.<|im_end|>"]),
        (pair + [message("assistant", "on the left."), message("user", "twin", "and now?")], ["neither.<|im_end|>", "gone"]),
        ([system, message("user", "twin", "or", "tall", "?")], ["on the left.<|im_end|>"]),
        ([message("user", "tall", "wide")], ["both<|endoftext|>"]),
    ]


def tile_processor(source, **kwargs):
    """Idefics3's processor on Pillow. The one on torchvision rounds otherwise, or has no Lanczos."""
    processor = AutoProcessor.from_pretrained(source)
    processor.image_processor = Idefics3ImageProcessorPil.from_pretrained(source, **kwargs)
    return processor


def in_parts(messages):
    listed = lambda content: [{"type": "text", "text": content}] if isinstance(content, str) else content
    return [{**turn, "content": listed(turn["content"])} for turn in messages]


def encode(folder, messages, pixels):
    """The model's inputs for one prompt, from transformers' own tokenizer and processor."""
    tokenizer = AutoTokenizer.from_pretrained(folder)
    model_type = json.loads((Path(folder) / "config.json").read_text())["model_type"]
    text = tokenizer.apply_chat_template(in_parts(messages) if model_type == "idefics3" else messages, tokenize=False, add_generation_prompt=True)
    parts = [part for turn in messages if isinstance(turn["content"], list) for part in turn["content"]]
    images = [Image.fromarray(pixels[part["image"]].numpy()) for part in parts if part["type"] == "image"]
    if not images:
        return {"input_ids": tokenizer(text, return_tensors="pt")["input_ids"]}
    if model_type == "idefics3":
        processor = tile_processor(folder)
    else:
        older = model_type == "qwen2_5_vl"
        kind, video = (Qwen2_5_VLProcessor, Qwen2VLVideoProcessor) if older else (Qwen3VLProcessor, Qwen3VLVideoProcessor)
        processor = kind(AutoImageProcessor.from_pretrained(folder), tokenizer, video())
    inputs = processor(text=[text], images=images, return_tensors="pt")
    return {key: value for key, value in inputs.items() if key != "attention_mask"}


def reply_logits(model, inputs, reply):
    """[len(reply), vocabulary]: one sequence alone, with no padding, cache or sharing."""
    tokens = torch.tensor([reply])
    whole = {**inputs, "input_ids": torch.cat([inputs["input_ids"], tokens], dim=1)}
    if "mm_token_type_ids" in inputs:
        whole["mm_token_type_ids"] = torch.cat([inputs["mm_token_type_ids"], torch.zeros_like(tokens)], dim=1)
    else:
        # Qwen3-VL would otherwise add the position offset left by the last prompt with images.
        whole["position_ids"] = torch.arange(whole["input_ids"].shape[1])[None]
    return model(**whole, use_cache=False).logits[0, -len(reply) - 1 : -1]


def greedy(model, inputs):
    mask = torch.ones_like(inputs["input_ids"])
    settings = {"do_sample": False, "temperature": 1.0, "top_k": None, "output_logits": True, "return_dict_in_generate": True}
    output = model.generate(**inputs, attention_mask=mask, max_new_tokens=MAX_NEW_TOKENS, **settings)
    logprobs = torch.cat(output.logits).log_softmax(-1)
    best = logprobs.topk(2).values
    assert (best[:, 0] - best[:, 1]).min() > 2e-4, "rounding could break this near tie either way"
    return {"tokens": output.sequences[0, mask.shape[1] :].tolist(), "logprobs": [round(value, 7) for value in best[:, 0].tolist()]}


def loss_and_gradients(model, prompts, sequences):
    """The loss is Σ weight × (−advantage × log p − ENTROPY_COEF × entropy) over reply tokens, at TEMPERATURE."""
    logits, total = [], 0.0
    for sequence in sequences:
        rows = reply_logits(model, prompts[sequence["prompt"]], sequence["reply"])
        logprobs = (rows / TEMPERATURE).log_softmax(-1)
        chosen = logprobs[torch.arange(len(rows)), sequence["reply"]]
        entropy = -(logprobs.exp() * logprobs).sum(-1)
        loss = sequence["weight"] * (-sequence["advantage"] * chosen - ENTROPY_COEF * entropy).sum()
        loss.backward()
        total += loss.item()
        logits.append(rows.detach())
    arrays = {f"gradient/{name.replace('.default', '')}": weight.grad for name, weight in model.named_parameters() if weight.requires_grad}
    for name, gradient in arrays.items():
        # Without rotation, a bias of the keys adds the same to all of a query's scores. What is left is rounding.
        idle = "vision_model" in name and name.endswith("k_proj.bias")
        assert (gradient.abs().max() > 1e-5) != idle, f"{name} has no effect" if not idle else f"{name} has an effect"
        if idle:
            gradient.zero_()
    return {**arrays, "logits": torch.cat(logits)}, total


def measure(model, prompts, sequences):
    arrays, loss = loss_and_gradients(model, prompts, sequences)
    return arrays, {"loss": loss, "greedy": [greedy(model, inputs) for inputs in prompts]}


def write_golden(name, spec):
    folder = GOLDEN / name
    shutil.rmtree(folder, ignore_errors=True)
    torch.manual_seed(sum(name.encode()))
    write_checkpoint(folder, spec)
    write_adapter(folder, spec)
    sees = "vision_config" in spec["config"]
    pixels = {key: torch.randint(0, 256, (*size, 3), dtype=torch.uint8) for key, size in IMAGES.items()} if sees else {}
    tokenizer = AutoTokenizer.from_pretrained(folder)
    cases = chats(sees)
    prompts = [encode(folder, messages, pixels) for messages, _ in cases]
    replies = [(index, tokenizer.encode(text)) for index, (_, texts) in enumerate(cases) for text in texts]
    sequences = [
        {"prompt": prompt, "reply": reply, "weight": (3 + index) / 64, "advantage": [1.5, -0.5, 0.75, -1.25][index % 4]}
        for index, (prompt, reply) in enumerate(replies)
    ]
    expected = {
        "temperature": TEMPERATURE,
        "entropyCoef": ENTROPY_COEF,
        "maxNewTokens": MAX_NEW_TOKENS,
        "images": {key: {"height": len(rgb), "width": len(rgb[0]), "rgb": rgb.numpy().tobytes().hex()} for key, rgb in pixels.items()},
        "prompts": [{"messages": messages, "tokens": inputs["input_ids"][0].tolist()} for (messages, _), inputs in zip(cases, prompts)],
        "sequences": sequences,
    }
    (folder / "expected").mkdir()
    adapted = PeftModel.from_pretrained(load_model(folder), folder / "adapter", is_trainable=True).eval()
    for kind, model in {"full": load_model(folder), "adapter": adapted}.items():
        arrays, expected[kind] = measure(model, prompts, sequences)
        save_file(arrays, folder / "expected" / f"{kind}.safetensors")
        print(name, kind, [tokenizer.decode(reply["tokens"]) for reply in expected[kind]["greedy"]])
    write_json(folder / "expected" / "cases.json", expected)


if __name__ == "__main__":
    for name, spec in CHECKPOINTS.items():
        if name in (sys.argv[1:] or CHECKPOINTS):
            write_golden(name, spec)
