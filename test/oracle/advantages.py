"""Writes golden/advantages.json: GiGPO's advantages by verl-agent, and GDPO's by its authors' code and by TRL. Run models.py first.

VERL_AGENT_DIR names a checkout of langfengQ/verl-agent, and GDPO_DIR one of NVlabs/GDPO. Their cluster libraries need not be installed.
"""

import ast
import functools
import os
import random
import tempfile
import uuid
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

os.environ["TRL_EXPERIMENTAL_SILENCE"] = "1"

import numpy as np
import torch
from datasets import Dataset
from transformers import AutoTokenizer
from trl import GRPOConfig, GRPOTrainer

from checkpoints import GOLDEN, load_model, write_json

VERL_AGENT, GDPO = Path(os.environ["VERL_AGENT_DIR"]), Path(os.environ["GDPO_DIR"]) / "verl-GDPO" / "verl"
GOAL, MOST_TURNS = 3, 7
GIGPO_CASES = [
    {"gamma": 0.95, "step_weight": 1, "normalize": False, "baseline_over": "turns", "invalid_penalty": 0},
    {"gamma": 0.95, "step_weight": 1, "normalize": True, "baseline_over": "turns", "invalid_penalty": 0.1},
    {"gamma": 0.5, "step_weight": 0.3, "normalize": False, "baseline_over": "turns", "invalid_penalty": 0.1},
    {"gamma": 1, "step_weight": 2, "normalize": True, "baseline_over": "episodes", "invalid_penalty": 0},
]


def functions_in(file, **names):
    """A file's functions, run without its imports. `names` stand for those."""
    scope = {"np": np, "torch": torch, "uuid": uuid, "defaultdict": defaultdict, **names}
    body = ast.parse("from __future__ import annotations").body
    body += [node for node in ast.parse(file.read_text()).body if isinstance(node, ast.FunctionDef) and not node.decorator_list]
    exec(compile(ast.Module(body, []), str(file), "exec"), scope)
    return scope


class Rows:
    """As much of verl's DataProto as the estimators read."""

    def __init__(self, batch, non_tensor_batch):
        self.batch, self.non_tensor_batch = batch, non_tensor_batch

    def __len__(self):
        return len(self.non_tensor_batch["uid"])

    def __getitem__(self, row):
        return Rows(*({name: column[row] for name, column in part.items()} for part in (self.batch, self.non_tensor_batch)))


def walk(draw, group):
    """A random walk to a goal, which comes back to cells, and may end in an invalid reply. Odd groups see pictures, even ones text."""
    cell, turns = 0, []
    while cell != GOAL and len(turns) < MOST_TURNS:
        seen = {"rgb": [7, 7, 7, 7, 7, 100 + cell]} if group % 2 else {"text": f"cell {cell}"}
        if draw.random() < 0.08:
            return turns + [{**seen, "reward": 0, "valid": False}]
        cell += draw.choice([1, 1, -1])
        turns.append({**seen, "reward": 10 if cell == GOAL else draw.choice([0, -0.25, 0.5]), "valid": True})
    return turns


def gigpo(episodes, case):
    core = functions_in(VERL_AGENT / "gigpo" / "core_gigpo.py")
    if case["baseline_over"] == "episodes":
        core["episode_norm_reward"] = functools.partial(core["episode_norm_reward"], compute_mean_std_cross_steps=False)
    rows = [(index, episode, turn) for index, episode in enumerate(episodes) for turn in episode["turns"]]
    anchors = np.empty(len(rows), dtype=object)
    anchors[:] = [np.array(turn["rgb"]).reshape(1, 2, 3) if "rgb" in turn else turn["text"] for _, _, turn in rows]
    ones = torch.ones(len(rows), 1, dtype=torch.long)
    totals = torch.tensor([[float(sum(turn["reward"] for turn in episode["turns"]))] for _, episode, _ in rows])
    columns = {
        "uid": np.array([episode["group"] for _, episode, _ in rows]),
        "traj_uid": np.array([index for index, _, _ in rows]),
        "rewards": np.array([turn["reward"] for _, _, turn in rows]),
        "is_action_valid": np.array([turn["valid"] for _, _, turn in rows]),
        "active_masks": np.ones(len(rows)),
    }
    data = Rows({"input_ids": ones, "prompts": ones, "attention_mask": ones.repeat(1, 2), "token_level_scores": totals}, columns)
    data.batch["step_rewards"] = core["compute_step_discounted_returns"](data, case["gamma"])
    functions_in(VERL_AGENT / "verl/trainer/ppo/ray_trainer.py")["apply_invalid_action_penalty"](data, case["invalid_penalty"])
    mode = "mean_std_norm" if case["normalize"] else "mean_norm"
    inputs = totals, data.batch["step_rewards"], ones, anchors, columns["uid"], columns["traj_uid"]
    return core["compute_gigpo_outcome_advantage"](*inputs, step_advantage_w=case["step_weight"], mode=mode)[0][:, 0].tolist()


def gdpo_by_authors(episodes):
    whiten = functions_in(GDPO / "utils/torch_functional.py")["masked_whiten"]
    core_algos = SimpleNamespace(**functions_in(GDPO / "trainer/ppo/core_algos.py"))
    trainer = functions_in(GDPO / "trainer/ppo/ray_trainer.py", core_algos=core_algos, masked_whiten=whiten)
    lengths = torch.tensor([episode["tokens"] for episode in episodes])
    mask = (torch.arange(lengths.max()) < lengths[:, None]).float()
    batch = {"responses": mask, "attention_mask": mask}
    for term in ("correctness", "format"):
        values = torch.tensor([episode["terms"][term] for episode in episodes])
        batch[f"token_level_scores_{term}"] = torch.nn.functional.one_hot(lengths - 1) * values[:, None].float()
    data = Rows(batch, {"uid": np.array([episode["group"] for episode in episodes])})
    return trainer["compute_advantage"](data, "gdpo").batch["advantages"][:, 0].tolist()


def gdpo_by_trl(episodes, weights):
    def rollouts(prompts, trainer):
        return {"prompt_ids": [[1]] * len(episodes), "completion_ids": [[2] * e["tokens"] for e in episodes], "logprobs": None}

    def reward_of(term):
        return lambda **_: [episode["terms"].get(term) for episode in episodes]

    with tempfile.TemporaryDirectory() as output:
        settings = {"multi_objective_aggregation": "normalize_then_sum", "reward_weights": list(weights.values())}
        sizes = {"num_generations": 4, "per_device_train_batch_size": len(episodes)}
        config = GRPOConfig(output, use_cpu=True, bf16=False, gradient_checkpointing=False, report_to="none", **settings, **sizes)
        prompts = Dataset.from_dict({"prompt": [str(episode["group"]) for episode in episodes]})
        model, tokenizer = load_model(GOLDEN / "qwen3").train(), AutoTokenizer.from_pretrained(GOLDEN / "qwen3")
        trainer = GRPOTrainer(model, list(map(reward_of, weights)), config, prompts, processing_class=tokenizer, rollout_func=rollouts)
        return trainer._generate_and_score_completions(list(prompts))["advantages"].tolist()


def main():
    draw = random.Random(0)
    walks = [{"group": group, "turns": walk(draw, group)} for group in range(4) for _ in range(5)]
    assert any(not turn["valid"] for episode in walks for turn in episode["turns"])

    replies = []
    for group in range(5):
        for rollout in range(4):
            # Group 3 has one constant term, and group 4 only such. Some replies have no `brevity`.
            terms = {"correctness": 3 if group > 2 else draw.choice([-3, 0.5, 3]), "format": 1 if group > 3 else draw.choice([0, 1])}
            if group < 4 and rollout >= group:
                terms["brevity"] = draw.randrange(64) / 1024
            replies.append({"group": group, "tokens": draw.randint(1, 9), "terms": terms})
    weights = {"correctness": 1, "format": 0.5, "brevity": -0.25}
    gdpo = [
        {"options": {"weights": {"correctness": 1, "format": 1}, "whiten_over": "tokens"}, "advantages": gdpo_by_authors(replies)},
        {"options": {"weights": weights, "epsilon": 1e-4}, "advantages": gdpo_by_trl(replies, weights)},
    ]
    cases = [{"options": case, "advantages": gigpo(walks, case)} for case in GIGPO_CASES]
    write_json(GOLDEN / "advantages.json", {"gigpo": {"episodes": walks, "cases": cases}, "gdpo": {"episodes": replies, "cases": gdpo}})


if __name__ == "__main__":
    main()
