"""TRL's side of the learning curves: python peer.py <seed> <train.jsonl> <output folder>."""

import json
import sys
from pathlib import Path

import torch
import yaml
from datasets import Dataset
from peft import LoraConfig
from transformers import AutoModelForCausalLM, AutoTokenizer, set_seed
from trl import GRPOConfig, GRPOTrainer

from rewards import correct

seed, rows, output = int(sys.argv[1]), Path(sys.argv[2]), Path(sys.argv[3])
ours = yaml.safe_load(Path(__file__).with_name("sums.yaml").read_text())
grpo, policy, lora = ours["grpo"], ours["policy"], ours["lora"]

set_seed(seed)
trainer = GRPOTrainer(
    AutoModelForCausalLM.from_pretrained(policy["model_name"], dtype=torch.float32),
    correct,
    GRPOConfig(
        output_dir=output,
        seed=seed,
        max_steps=grpo["max_num_steps"],
        num_generations=grpo["num_generations_per_prompt"],
        per_device_train_batch_size=grpo["num_prompts_per_step"] * grpo["num_generations_per_prompt"],
        shuffle_dataset=False,
        max_completion_length=policy["generation"]["max_new_tokens"],
        temperature=policy["generation"]["temperature"],
        loss_type="dapo",  # a mean over the step's tokens
        beta=0.0,
        learning_rate=ours["optimizer"]["lr"],
        weight_decay=ours["optimizer"]["weight_decay"],
        lr_scheduler_type="constant",
        max_grad_norm=policy["max_grad_norm"],
        use_cpu=True,
        bf16=False,
        gradient_checkpointing=False,
        logging_steps=1,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    ),
    Dataset.from_list([json.loads(line) for line in rows.read_text().splitlines()]),
    processing_class=AutoTokenizer.from_pretrained(policy["model_name"]),
    peft_config=LoraConfig(r=lora["rank"], lora_alpha=lora["alpha"], target_modules=lora["target_modules"], task_type="CAUSAL_LM"),
)
trainer.train()
trainer.model.save_pretrained(output / "adapter")
(output / "rewards.json").write_text(json.dumps([line["reward"] for line in trainer.state.log_history if "reward" in line]))
