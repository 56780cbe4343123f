"""Writes golden/warpers.json: what transformers' temperature, top-k and top-p warpers leave of a distribution."""

import torch
from transformers import TemperatureLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

from checkpoints import GOLDEN, write_json

# (temperature, top-k, top-p)
SETTINGS = [(1, 0, 1), (0.6, 0, 1), (1, 1, 1), (1.5, 4, 1), (1, 99, 1)]
SETTINGS += [(1, 0, 0.01), (1, 0, 0.5), (0.6, 0, 0.9), (2, 0, 0.9), (1.5, 5, 0.8), (2, 3, 0.7)]


def warp(logits, temperature, top_k, top_p):
    scores = TemperatureLogitsWarper(float(temperature))(None, logits[None])
    if top_k > 0:
        scores = TopKLogitsWarper(top_k)(None, scores)
    if top_p < 1:
        scores = TopPLogitsWarper(top_p)(None, scores)
    return scores[0].softmax(-1)


def case(logits, temperature, top_k, top_p):
    return {
        "logits": logits.tolist(),
        "settings": {"temperature": temperature, "topK": top_k, "topP": top_p},
        "probabilities": [round(value, 7) for value in warp(logits, temperature, top_k, top_p).tolist()],
    }


if __name__ == "__main__":
    torch.manual_seed(0)
    # Multiples of 1/64 are exact in float32. The last row would overflow a softmax that does not subtract its maximum.
    rows = [torch.randperm(400)[:12] / 64 + offset for offset in (-3, 0, 900)]
    cases = [case(row, *settings) for row in rows for settings in SETTINGS]
    cases.append(case(torch.tensor([1.0, 2.0, 1.0, 0.0, 1.0]), 1, 2, 1))  # tokens tied with the k-th all stay
    write_json(GOLDEN / "warpers.json", cases)
