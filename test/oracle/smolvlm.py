"""Writes golden/smolvlm/: SmolVLM-256M-Instruct's ids, pixels, logits and LoRA gradients in float32. Run it after phone.py."""

import shutil

import torch
from peft import LoraConfig, get_peft_model
from PIL import Image
from safetensors.torch import save_file
from transformers import Idefics3ForConditionalGeneration

from checkpoints import GOLDEN, write_json
from models import ENTROPY_COEF, TEMPERATURE, in_parts, loss_and_gradients, tile_processor
from tiles import digest

MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
FOLDER = GOLDEN / "smolvlm"
ONE_TILE = {"do_image_splitting": False}
# Each kind of layer, first and last ones among them: a gradient of the tower's first layer has passed through all the rest.
TARGETS = r".*(text_model\.layers\.(0|15|29)\..*_proj|vision_model\.encoder\.layers\.(0|11)\..*(_proj|fc\d)|modality_projection\.proj)"

image = lambda file: {"type": "image", "image": file}
text = lambda words: {"type": "text", "text": words}
QUESTION = [{"role": "user", "content": [image("phone.png"), text("Which of the 12 boxes is red?")]}]
CHATS = [
    [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "What is 12 + 30?\n\n"}],
    QUESTION,
    QUESTION + [{"role": "assistant", "content": "Box 3."}, {"role": "user", "content": [text("And here?\n"), image("window.png")]}],
]


def encode(messages, **kwargs):
    processor = tile_processor(MODEL, **kwargs)
    messages = in_parts(messages)
    images = [Image.open(GOLDEN / "phone" / part["image"]) for turn in messages for part in turn["content"] if part["type"] == "image"]
    prompt = processor.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
    return processor(text=[prompt], images=images or None, return_tensors="pt")


def chat(messages, kwargs):
    inputs = encode(messages, **kwargs, do_rescale=False, do_normalize=False)
    pixels = digest(inputs["pixel_values"][0].numpy(), 16, 4) if "pixel_values" in inputs else None
    return {"kwargs": kwargs, "messages": messages, "ids": inputs["input_ids"][0].tolist(), "sha256": pixels}


if __name__ == "__main__":
    shutil.rmtree(FOLDER, ignore_errors=True)
    torch.manual_seed(0)
    base = Idefics3ForConditionalGeneration.from_pretrained(MODEL, dtype=torch.float32, attn_implementation="eager")
    model = get_peft_model(base, LoraConfig(r=1, lora_alpha=2, target_modules=TARGETS)).eval()
    with torch.no_grad():
        for name, weight in model.named_parameters():
            if "lora_B" in name:
                weight.normal_(0, 0.02)
    model.save_pretrained(FOLDER / "adapter")
    (FOLDER / "adapter" / "README.md").unlink()

    inputs = {key: value for key, value in encode(QUESTION, **ONE_TILE).items() if key != "attention_mask"}
    reply = tile_processor(MODEL).tokenizer.encode(" Box 3.<end_of_utterance>")
    sequence = {"prompt": 0, "reply": reply, "weight": 0.2, "advantage": 1.5}
    arrays, loss = loss_and_gradients(model, [inputs], [sequence])
    # Whole rows would take 200 kB a token.
    logits = arrays.pop("logits")
    logprobs = (logits / TEMPERATURE).log_softmax(-1)[torch.arange(len(reply)), reply]
    save_file({**arrays, "logits": logits[0].clone(), "logprobs": logprobs}, FOLDER / "expected.safetensors")
    facts = {"model": MODEL, "temperature": TEMPERATURE, "entropyCoef": ENTROPY_COEF, "loss": loss}
    trained = {"kwargs": ONE_TILE, "messages": QUESTION, "sequence": sequence}
    write_json(FOLDER / "cases.json", {**facts, "trained": trained, "chats": [chat(each, kwargs) for kwargs in ({}, ONE_TILE) for each in CHATS]})
