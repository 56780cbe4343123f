"""Writes golden/smollm2-greedy.json: the real model's greedy replies in float32. It downloads the model."""

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from checkpoints import GOLDEN, write_json

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
MAX_NEW_TOKENS = 32

CHATS = [
    [("user", "What is the capital of France?")],
    [("user", "Write a Python function that adds two numbers.")],
    [("system", "Answer in one word."), ("user", "Which is a fruit: café, 苹果 or a 🚲?")],
    [("user", "My name is Ada."), ("assistant", "Hello, Ada!"), ("user", "What is my name?")],
]


def case(model, tokenizer, chat):
    messages = [{"role": role, "content": content} for role, content in chat]
    inputs = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
    output = model.generate(**inputs, max_new_tokens=MAX_NEW_TOKENS, do_sample=False, output_logits=True, return_dict_in_generate=True)
    prompt = inputs["input_ids"][0].tolist()
    tokens = output.sequences[0, len(prompt) :].tolist()
    logprobs = torch.cat(output.logits).log_softmax(-1).max(-1).values.tolist()
    text = tokenizer.decode(tokens, skip_special_tokens=True)
    return {"messages": messages, "prompt": prompt, "tokens": tokens, "logprobs": [round(value, 7) for value in logprobs], "text": text}


if __name__ == "__main__":
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    cases = [case(model, tokenizer, chat) for chat in CHATS]
    write_json(GOLDEN / "smollm2-greedy.json", {"model": MODEL, "maxNewTokens": MAX_NEW_TOKENS, "cases": cases})
