"""Answers with the installed verl's own config and code. It needs no GPU.

`verl_peer.py defaults` prints the release, and the default of every key of ppo_trainer.yaml and of the dataclasses behind it.
`verl_peer.py read` takes a JSON list of lists of overrides on stdin, and prints what verl makes of each.
`verl_peer.py composes` takes a JSON list of [config file, overrides], and prints whether Hydra accepts each.
"""

import asyncio
import contextlib
import dataclasses
import importlib.metadata
import importlib.util
import json
import sys
from pathlib import Path
from types import SimpleNamespace

with contextlib.redirect_stdout(sys.stderr):
    import torch
    import verl
    from hydra import compose, initialize_config_dir
    from hydra.errors import HydraException
    from hydra.utils import get_class
    from omegaconf import OmegaConf
    from tensordict import TensorDict
    from verl.trainer.ppo.reward import load_reward_manager
    from verl.trainer.ppo.utils import need_critic, need_reference_policy
    from verl.trainer.ppo.v1.trainer_base import PPOTrainer
    from verl.utils import tensordict_utils
    from verl.utils.config import omega_conf_to_dataclass, validate_config
    from verl.workers.config.optimizer import build_optimizer
    from verl.workers.engine.fsdp.transformer_impl import FSDPEngine
    from verl.workers.engine.utils import prepare_micro_batches
    from verl.workers.utils.losses import ppo_loss

CONFIGS = Path(verl.__file__).parent / "trainer" / "config"


def composed(overrides, file=CONFIGS / "ppo_trainer.yaml"):
    with initialize_config_dir(config_dir=str(file.parent), version_base=None):
        return compose(file.stem, overrides)


def composes(file, overrides):
    try:
        composed(overrides, file)
    except HydraException:
        return False
    return True


def leaves(section, prefix=""):
    if "_target_" in section:
        fields = dataclasses.fields(get_class(section["_target_"]))
        plain = (type(None), bool, int, float, str)
        section = {field.name: field.default for field in fields if isinstance(field.default, plain) and field.default != "???"} | section
    for name, value in section.items():
        if isinstance(value, dict) and value:
            yield from leaves(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def defaults():
    found = {}
    for engine in sorted((CONFIGS / "model_engine").glob("*.yaml")):
        for key, value in leaves(OmegaConf.to_container(composed([f"model_engine={engine.stem}"]))):
            found.setdefault(key, value)
    return {"release": importlib.metadata.version("verl"), "defaults": found}


async def reward_of(config, length):
    """The reward of a reply of `length` tokens whose answer scores 1."""
    manager = load_reward_manager(config, SimpleNamespace(decode=lambda *_, **__: ""))
    manager.compute_score = lambda **_: 1.0
    ones = torch.ones(1, length, dtype=torch.long)
    row = {"data_source": ["any"], "reward_model": [{"ground_truth": ""}]}
    result = await manager.run_single(verl.DataProto.from_dict({"responses": ones, "attention_mask": ones}, row))
    return {"reward": float(result["reward_score"]), **result["reward_extra_info"]}


def learning_rates(optim, steps):
    optim.total_training_steps = steps
    optimizer = build_optimizer([torch.nn.Parameter(torch.zeros(1))], optim)
    schedule = FSDPEngine._build_lr_scheduler(SimpleNamespace(optimizer_config=optim, rank=1), optimizer)
    return optimizer.defaults, [optim.lr * schedule.lr_lambdas[0](step) for step in range(steps)]


def token_weights(actor):
    """Minus the loss's gradient by each reply's first log-probability, for replies of 1 and 3 tokens with an advantage of 1."""

    def nested(*lengths, value=1):
        return torch.nested.as_nested_tensor([torch.full((length,), value) for length in lengths], layout=torch.jagged)

    logprobs = torch.full((6,), -1.0, requires_grad=True)
    replies = {"responses": 1, "response_mask": 1, "advantages": 1.0, "old_log_probs": -1.0, "ref_log_prob": -1.0}
    data = TensorDict({"prompts": nested(1, 1), **{name: nested(1, 3, value=value) for name, value in replies.items()}}, batch_size=2)
    tensordict_utils.assign_non_tensor(data, dp_size=1, batch_num_tokens=4, global_batch_size=2)
    ppo_loss(dataclasses.replace(actor, use_kl_loss=False), {"log_probs": logprobs}, data)[0].backward()
    return (-logprobs.grad[[0, 2]]).tolist()


def micro_batches(config, gpus):
    """How many passes each GPU makes in an update."""
    actor, rollout = config.actor_rollout_ref.actor, config.actor_rollout_ref.rollout
    samples, left_over = divmod(actor.ppo_mini_batch_size * rollout.n, gpus)
    assert left_over == 0 and gpus % rollout.tensor_model_parallel_size == 0, "verl's workers refuse this number of GPUs"
    data = TensorDict({"rows": torch.zeros(samples)}, batch_size=samples)
    tensordict_utils.assign_non_tensor(data, use_dynamic_bsz=False, micro_batch_size_per_gpu=actor.ppo_micro_batch_size_per_gpu)
    return len(prepare_micro_batches(data)[0])


async def read(overrides):
    config = composed(overrides)
    OmegaConf.resolve(config)
    # verl's check of a LoRA rank for vLLM imports vLLM.
    if importlib.util.find_spec("vllm") is None:
        config.actor_rollout_ref.rollout.name = "sglang"
    validate_config(config, need_reference_policy(config), need_critic(config))
    actor, rollout = (omega_conf_to_dataclass(config.actor_rollout_ref[name]) for name in ("actor", "rollout"))
    omega_conf_to_dataclass(config.algorithm)
    optimizer, rates = learning_rates(actor.optim, config.trainer.total_training_steps)
    gpus = config.trainer.n_gpus_per_node * config.trainer.nnodes
    return {
        "gpus": gpus,
        "microBatches": micro_batches(config, gpus),
        "optimizer": {name: optimizer[name] for name in ("lr", "betas", "eps", "weight_decay")},
        "rates": rates,
        "clip": actor.optim.clip_grad,
        "tokenWeights": token_weights(actor),
        "filterMetric": PPOTrainer._resolve_filter_groups_metric(SimpleNamespace(config=config)),
        "rewards": [await reward_of(config, length) for length in (1, 95)],
        "agent": rollout.agent.default_agent_loop,
        "turns": rollout.multi_turn.max_assistant_turns,
        "model": config.actor_rollout_ref.model.path,
        "templateArguments": OmegaConf.to_container(config.data.apply_chat_template_kwargs),
    }


async def read_each(cases):
    results = []
    for overrides in cases:
        try:
            results.append(await read(overrides))
        except Exception as error:
            results.append({"error": f"{type(error).__name__}: {error}"})
    return results


with contextlib.redirect_stdout(sys.stderr):
    if sys.argv[1] == "defaults":
        answer = defaults()
    elif sys.argv[1] == "composes":
        answer = [composes(Path(file), overrides) for file, overrides in json.load(sys.stdin)]
    else:
        answer = asyncio.run(read_each(json.load(sys.stdin)))
print(json.dumps(answer))
