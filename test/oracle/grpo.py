"""Writes golden/grpo/: three updates of TRL's GRPOTrainer on one fixed batch. Run models.py first."""

import os
import shutil
import tempfile

os.environ["TRL_EXPERIMENTAL_SILENCE"] = "1"

from datasets import Dataset
from peft import PeftModel
from safetensors.torch import save_file
from transformers import AutoTokenizer, TrainerCallback
from trl import GRPOConfig, GRPOTrainer

from checkpoints import GOLDEN, load_model, write_json

CHECKPOINT = "qwen3"
UPDATES = 3

# Each question's replies and their rewards. The last group has no advantage, so only the KL term moves it.
GROUPS = {
    "where is the cat?": [("on the mat.", 1.0), ("on the stairs in the hall", 0.0), ("gone", 0.25), ("on a mat", 0.0)],
    "sing": [("la la la la la", 0.5), ("no", -1.0), ("do re mi", 1.0), ("la la", 0.75)],
    "where is the key?": [("under a stone.", 0.5), ("lost", 0.5), ("in the door", 0.5), ("here", 0.5)],
}

SETTINGS = {
    "num_generations": 4,
    "num_iterations": UPDATES,
    "max_completion_length": 32,
    "temperature": 0.7,
    "epsilon": 0.2,
    "epsilon_high": 0.28,
    "beta": 0.2,
    "use_bias_correction_kl": False,
    "loss_type": "dapo",
    "learning_rate": 2e-3,
    "adam_beta1": 0.85,
    "adam_beta2": 0.97,
    # Adam's step is g / (|g| + ε) at first, so a much smaller ε would turn the rounding of a tiny g into a whole step.
    "adam_epsilon": 1e-5,
    "weight_decay": 0.1,
    "max_grad_norm": 0.3,
}

VARIANTS = {
    "token-mean": {},
    "bias-corrected-kl": {"use_bias_correction_kl": True},
    "sequence-mean": {"loss_type": "grpo"},
    "dual-clip-entropy": {"delta": 1.4, "entropy_coef": 0.05},
    "gspo": {"importance_sampling_level": "sequence", "loss_type": "grpo", "learning_rate": 1e-3, "epsilon": 0.1, "epsilon_high": 0.12},
    "cispo-batch-scaled": {"loss_type": "cispo", "epsilon_high": 1.1, "scale_rewards": "batch"},
    "dr-grpo": {"loss_type": "dr_grpo", "scale_rewards": "none", "max_grad_norm": 0.01},
    "all-weights": {"learning_rate": 2e-4},
}


class RecordWeights(TrainerCallback):
    def __init__(self):
        self.arrays = {}

    def on_step_end(self, args, state, control, model, **kwargs):
        for name, weight in model.named_parameters():
            if weight.requires_grad:
                self.arrays[f"{state.global_step}/{name.replace('.default', '')}"] = weight.detach().clone()


def train(name, settings, tokenizer, episodes):
    def rollouts(prompts, trainer):
        assert prompts == [episode["question"] for episode in episodes]
        return {"prompt_ids": [e["prompt"] for e in episodes], "completion_ids": [e["reply"] for e in episodes], "logprobs": None}

    def reward(prompts, **kwargs):
        return [episode["reward"] for episode in episodes]

    model = load_model(GOLDEN / CHECKPOINT)
    if name != "all-weights":
        model = PeftModel.from_pretrained(model, GOLDEN / CHECKPOINT / "adapter", is_trainable=True)
    weights = RecordWeights()
    with tempfile.TemporaryDirectory() as output:
        config = GRPOConfig(
            output_dir=output,
            max_steps=UPDATES,
            per_device_train_batch_size=len(episodes),
            shuffle_dataset=False,
            lr_scheduler_type="constant",
            optim="adamw_torch",
            use_cpu=True,
            bf16=False,
            gradient_checkpointing=False,
            logging_steps=1,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
            **settings,
        )
        dataset = Dataset.from_dict({"prompt": list(GROUPS)})
        trainer = GRPOTrainer(model, reward, config, dataset, processing_class=tokenizer, rollout_func=rollouts, callbacks=[weights])
        trainer.train()
    keys = {"loss": "loss", "gradNorm": "grad_norm", "kl": "kl", "clippedLow": "clip_ratio/low_mean", "clippedHigh": "clip_ratio/high_mean"}
    if settings["loss_type"] == "cispo":
        keys = {**{ours: keys[ours] for ours in ("loss", "gradNorm", "kl")}, "capped": "cispo_clip_ratio"}
    updates = [{ours: line[theirs] for ours, theirs in keys.items()} for line in trainer.state.log_history[:UPDATES]]
    assert all(update["gradNorm"] > settings["max_grad_norm"] for update in updates), "the gradient must be clipped"
    for update in updates[1:]:
        clipped = [update[key] for key in ("clippedLow", "clippedHigh", "capped") if key in update]
        assert all(share > 0 for share in clipped), f"{name}: tokens must be clipped at every bound"
        assert sum(clipped) < 0.7, f"{name}: many tokens must keep their gradient"
        assert update["kl"] > 1e-3
    save_file(weights.arrays, GOLDEN / "grpo" / f"{name}.safetensors")
    return {"settings": settings, "adapter": name != "all-weights", "updates": updates}


def main():
    shutil.rmtree(GOLDEN / "grpo", ignore_errors=True)
    (GOLDEN / "grpo").mkdir()
    tokenizer = AutoTokenizer.from_pretrained(GOLDEN / CHECKPOINT)
    episodes = []
    for group, (question, replies) in enumerate(GROUPS.items()):
        prompt = tokenizer.apply_chat_template([{"role": "user", "content": question}], add_generation_prompt=True)["input_ids"]
        for text, reward in replies:
            reply = tokenizer.encode(text + tokenizer.eos_token)
            episodes.append({"group": group, "question": question, "prompt": prompt, "reply": reply, "reward": reward})
    variants = {name: train(name, {**SETTINGS, **changes}, tokenizer, episodes) for name, changes in VARIANTS.items()}
    write_json(GOLDEN / "grpo" / "cases.json", {"checkpoint": CHECKPOINT, "episodes": episodes, "variants": variants})


if __name__ == "__main__":
    main()
