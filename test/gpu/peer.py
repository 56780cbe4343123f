"""PyTorch's side of timing.js: the same model and work, eagerly, with fused attention and autocast, and no shared prefixes.

It needs only torch. Its argument is the work as JSON, and it prints the seconds as JSON.
"""

import json
import sys
import time

import torch
import torch.nn.functional as F
from torch import nn

work = json.loads(sys.argv[1])
sizes = work["model"]
WIDTH, HEADS, KEY_HEADS = sizes["hidden_size"], sizes["num_attention_heads"], sizes["num_key_value_heads"]
HEAD = WIDTH // HEADS
device = torch.accelerator.current_accelerator(check_available=True) if work["device"] == "gpu" else torch.device("cpu")
if device is None:
    sys.exit("it finds no GPU")
torch.set_default_device(device)


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        inner = sizes["intermediate_size"]
        self.first_norm, self.second_norm = nn.RMSNorm(WIDTH), nn.RMSNorm(WIDTH)
        self.qkv, self.out = nn.Linear(WIDTH, (HEADS + 2 * KEY_HEADS) * HEAD, False), nn.Linear(WIDTH, WIDTH, False)
        self.gate_up, self.down = nn.Linear(WIDTH, 2 * inner, False), nn.Linear(inner, WIDTH, False)

    def forward(self, x, rotate, cache, start):
        q, k, v = self.qkv(self.first_norm(x)).unflatten(-1, (-1, HEAD)).transpose(1, 2).split([HEADS, KEY_HEADS, KEY_HEADS], 1)
        q, k = rotate(q), rotate(k)
        if cache is not None:
            end = start + x.shape[1]
            cache[:, :, :, start:end] = torch.stack([k, v])
            k, v = cache[:, :, :, :end]
        x = x + self.out(F.scaled_dot_product_attention(q, k, v, is_causal=start == 0, enable_gqa=True).transpose(1, 2).flatten(2))
        gate, up = self.gate_up(self.second_norm(x)).chunk(2, -1)
        return x + self.down(F.silu(gate) * up)


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.norm = nn.Embedding(sizes["vocab_size"], WIDTH), nn.RMSNorm(WIDTH)
        self.layers = nn.ModuleList(Layer() for _ in range(sizes["num_hidden_layers"]))
        nn.init.normal_(self.embedding.weight, std=0.02)

    def forward(self, ids, last, caches=None, start=0):
        """The logits of the last `last` tokens."""
        angles = torch.arange(start, start + ids.shape[1])[:, None] * 10_000 ** -(torch.arange(HEAD // 2) / (HEAD // 2))
        cos, sin = angles.cos(), angles.sin()

        def rotate(x):
            a, b = x.chunk(2, -1)
            return torch.cat([a * cos - b * sin, b * cos + a * sin], -1).to(x.dtype)

        x = self.embedding(ids)
        for index, layer in enumerate(self.layers):
            x = layer(x, rotate, None if caches is None else caches[index], start)
        return F.linear(self.norm(x[:, -last:]), self.embedding.weight).float()


def seconds(body):
    """Of the second of two runs."""
    for _ in range(2):
        start = time.perf_counter()
        body()
        torch.zeros(()).item()
    return time.perf_counter() - start


def measure(dtype):
    model = Model()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-6, fused=True)
    rows, prompt, reply = work["prompts"] * work["rollouts"], work["prompt"], work["reply"]
    ids = torch.randint(sizes["vocab_size"], (rows, prompt + reply))
    autocast = lambda: torch.autocast(device.type, dtype, enabled=dtype != torch.float32)

    def logprobs(part):
        with autocast():
            return model(part[:, :-1], reply).log_softmax(-1).gather(-1, part[:, prompt:, None])

    @torch.no_grad()
    def sampling():
        caches = torch.zeros(len(model.layers), 2, rows, KEY_HEADS, prompt + reply, HEAD, dtype=dtype)
        new, start = ids[:, :prompt], 0
        with autocast():
            for _ in range(reply):
                new, start = torch.multinomial(model(new, 1, caches, start)[:, 0].softmax(-1), 1), start + new.shape[1]

    @torch.no_grad()
    def scoring():
        for part in ids.split(work["microBatch"]):
            logprobs(part)

    def step():
        for part in ids.split(work["microBatch"]):
            logprobs(part).mean().backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        optimizer.zero_grad()

    return {body.__name__: seconds(body) for body in (sampling, scoring, step)}


print(json.dumps({"device": str(device), **{name: measure(getattr(torch, name)) for name in work["precisions"]}}))
