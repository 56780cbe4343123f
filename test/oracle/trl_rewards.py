"""Writes golden/trl-rewards.json: the rewards that TRL's GRPOTrainer gives fixed completions.

Each step trains on one row. TRL keeps no total, but with unscaled advantages a total is the advantage plus the step's mean reward.
"""

import importlib
import math
import os
import tempfile

os.environ["TRL_EXPERIMENTAL_SILENCE"] = "1"

from datasets import Dataset
from transformers import AutoModelForCausalLM, AutoTokenizer, TrainerCallback
from trl import GRPOConfig, GRPOTrainer

from checkpoints import GOLDEN, write_json

# Its tokenizer can spell any text.
MODEL = GOLDEN.parents[2] / "models" / "tiny-llama"

ROWS = [
    ({"prompt": "where is the cat?", "kind": "fact", "answer": "mat"}, ["on the mat", "on the stairs in the hall", "pass", "gone"]),
    ({"prompt": "sing of a cat", "kind": "verse", "rhyme": "at"}, ["a cat in a hat", "la la", "pass", "it sat on a rat"]),
    ({"prompt": "say anything", "kind": "free"}, ["pass", "the key is lost", "here", "do re mi"]),
]
MATHS = [
    ({"prompt": "halve one", "solution": r"$\frac{1}{2}$"}, [r"<think>a</think>\boxed{0.5}", r"\boxed{2}", "la la la la la", "<think>"]),
    ({"prompt": "sing", "solution": "no such thing"}, ["<think>hm</think>la", "do re mi", r"\boxed{1}", "on and on and on and on and on"]),
]


def as_chats(rows, *opening):
    return [({**row, "prompt": [*opening, {"role": "user", "content": row["prompt"]}]}, replies) for row, replies in rows]


OWN = ["correct", "warms_up", "rhymes", "length", "longest", "shape"]
BUILT_IN = ["accuracy_reward", "think_format_reward", "repetition", "overlong"]
CASES = {
    "texts": ("reward_functions", OWN, [1, 0.5, 2, -0.25, 0.3, 0.1], ROWS),
    "chats": ("reward_functions", OWN, None, as_chats(ROWS)),
    "with a system prompt": ("reward_functions", ["shape", "correct"], [0, 3], as_chats(ROWS, {"role": "system", "content": "be kind"})),
    "TRL's own": ("trl_builtin_rewards", BUILT_IN, [1, 0.2, 0.5, 0.5], as_chats(MATHS)),
}


def run(module, names, weights, rows, tokenizer):
    ids = [[tokenizer.encode(text + tokenizer.eos_token) for text in replies] for _, replies in rows]
    assert [tokenizer.batch_decode(each, skip_special_tokens=True) for each in ids] == [replies for _, replies in rows]
    steps = []

    def rollouts(prompts, trainer):
        step = trainer.state.global_step
        assert prompts == [rows[step][0]["prompt"]] * 4
        return {"prompt_ids": [tokenizer.encode("sing")] * 4, "completion_ids": ids[step], "logprobs": None}

    class Record(TrainerCallback):
        def on_step_end(self, args, state, control, **kwargs):
            (row, replies), logs, metrics = rows[len(steps)], trainer._logs, trainer._metrics["train"]
            episodes = []
            for index, text in enumerate(replies):
                values = {name: logs["rewards"][theirs][index] for name, theirs in zip(names, trainer.reward_func_names, strict=True)}
                terms = {name: value for name, value in values.items() if not math.isnan(value)}
                total = logs["advantages"][index] + metrics["reward"][-1] if terms else None
                episodes.append({"text": text, "ids": ids[len(steps)][index], "terms": terms, "total": total})
            steps.append({"row": row, "episodes": episodes, "logged": {name: metrics[name][-1] for name in ["passes"] if name in metrics}})

    columns = {name: [row.get(name) for row, _ in rows] for name in dict.fromkeys(name for row, _ in rows for name in row)}
    functions = [getattr(importlib.import_module(module), name) for name in names]
    with tempfile.TemporaryDirectory() as output:
        config = GRPOConfig(
            output_dir=output,
            max_steps=len(rows),
            num_generations=4,
            per_device_train_batch_size=4,
            reward_weights=weights,
            scale_rewards="none",
            shuffle_dataset=False,
            use_cpu=True,
            bf16=False,
            gradient_checkpointing=False,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        model, dataset = AutoModelForCausalLM.from_pretrained(MODEL), Dataset.from_dict(columns)
        trainer = GRPOTrainer(model, functions, config, dataset, processing_class=tokenizer, rollout_func=rollouts, callbacks=[Record()])
        trainer.train()
    return {"file": f"{module}.py", "functions": names, "weights": weights, "steps": steps}


if __name__ == "__main__":
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    write_json(GOLDEN / "trl-rewards.json", {name: run(*case, tokenizer) for name, case in CASES.items()})
