"""Writes golden/losses.json: rewards, advantages, loss and gradient of one batch, by verl's and NeMo RL's own functions.

VERL_DIR and NEMO_RL_DIR name checkouts of the two projects. Their cluster libraries need not be installed.
"""

import importlib.abc
import importlib.machinery
import os
import sys
import types
from unittest.mock import MagicMock

import numpy as np
import torch

from checkpoints import GOLDEN, write_json

UNUSED = ("ray", "tensordict", "nemo_rl.algorithms.x_token", "nemo_rl.distributed", "nemo_rl.models", "nemo_rl.utils", "nemo_rl.data")
UNUSED += ("verl.protocol", "verl.utils.profiler", "verl.utils.fs", "verl.utils.model", "codetiming")


class Unused(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Stands in for the modules that the formulas import but never call."""

    def find_spec(self, name, path, target=None):
        if any(name == each or name.startswith(f"{each}.") for each in UNUSED):
            return importlib.machinery.ModuleSpec(name, self, is_package=True)

    def create_module(self, spec):
        return MagicMock(__path__=[])

    def exec_module(self, module):
        pass


sys.meta_path.insert(0, Unused())
for package, variable in (("verl", "VERL_DIR"), ("nemo_rl", "NEMO_RL_DIR")):
    sys.modules[package] = types.ModuleType(package)
    sys.modules[package].__path__ = [os.path.join(os.environ[variable], package)]

from nemo_rl.algorithms import reward_functions
from nemo_rl.algorithms.advantage_estimator import AdvEstimatorConfig, GRPOAdvantageEstimator
from nemo_rl.algorithms.loss.loss_functions import ClippedPGLossConfig, ClippedPGLossFn
from verl.trainer.ppo import core_algos
from verl.workers.config import ActorConfig

CAP = 8
REWARDS = [[1, 0, 0, 0], [0.25, 1.5, -0.5, 0.75], [0.5, 0.5, 0.5, 0.5], [1, 0.125], [0.75]]
HOPS = [1, 1, 2, 2, 3]

torch.set_default_dtype(torch.float64)
torch.manual_seed(0)
groups = [group for group, rewards in enumerate(REWARDS) for _ in rewards]
rewards = torch.tensor(sum(REWARDS, []))
lengths = torch.tensor([3, 8, 1, 5, 7, 2, 8, 4, 6, 3, 1, 2, 5, 7, 4])
mask = (torch.arange(CAP) < lengths[:, None]).double()


def drawn(scale):
    return (scale * torch.randn(mask.shape) * 1024).round() / 1024


# As after several updates: ratios lie beyond every bound, and some tokens beyond the KL clamps. Every third reply has hardly moved.
old = -2 - drawn(1).abs()
current = old + drawn(0.6) * torch.tensor([1, 1, 1 / 1024] * 5)[:, None]
current[1, 0] = old[1, 0] + 1.5
reference = current - drawn(0.5).abs() + 0.25
reference[0, 1], reference[4, 2], current[6, 3] = current[0, 1] - 22, -0.5, -5
current[4, 2], old[4, 2] = -4.5, -4.25
entropy = drawn(1).abs()


def verl(
    estimator="grpo", normalize=True, index=groups, mode="vanilla", low=0.2, high=0.2, aggregation="token-mean", kl=None, bonus=0, scale=0
):
    """The terms are put together as in `DataParallelPPOActor.update_policy`."""
    estimate = core_algos.get_adv_estimator_fn(estimator)
    extra = {"norm_adv_by_std_in_grpo": normalize} if estimator == "grpo" else {}
    advantages, _ = estimate(rewards[:, None].clone(), mask, np.array(index), **extra)
    config = ActorConfig(strategy="fsdp", rollout_n=1, ppo_micro_batch_size_per_gpu=1, clip_ratio_low=low, clip_ratio_high=high)
    if scale:
        config.global_batch_info["loss_scale_factor"] = scale
    logprobs = current.clone().requires_grad_()
    loss, _ = core_algos.get_policy_loss_fn(mode)(old, logprobs, advantages, mask, aggregation, config)
    if bonus:
        loss = loss - bonus * core_algos.agg_loss(entropy, mask, aggregation)
    if kl:
        loss = loss + 0.1 * core_algos.agg_loss(core_algos.kl_penalty(logprobs, reference, kl), mask, aggregation)
    return rewards, advantages, loss, logprobs


def nemo(leave_one_out=True, normalize=True, shaping=None, filtering=False, **settings):
    """The steps are in the order of `grpo_train`."""
    log = [[{"role": "assistant", "token_ids": torch.zeros(length)}] for length in lengths]
    batch = {"total_reward": rewards.clone(), "message_log": log}
    shaped = reward_functions.apply_reward_shaping(batch, reward_functions.RewardShapingConfig(enabled=bool(shaping), **(shaping or {})))
    config = ClippedPGLossConfig(**{"reference_policy_kl_penalty": 0, **settings})
    estimator = GRPOAdvantageEstimator(AdvEstimatorConfig(use_leave_one_out_baseline=leave_one_out, normalize_rewards=normalize), config)
    advantages = estimator.compute_advantage(torch.tensor(groups)[:, None], shaped["total_reward"], mask)
    kept = (lengths < CAP).double() if filtering else torch.ones(len(lengths))
    # Its tensors have a first column for the token that nothing predicts.
    columns = {"token_mask": mask, "advantages": advantages, "prev_logprobs": old, "generation_logprobs": old}
    data = {name: torch.nn.functional.pad(value, (1, 0)) for name, value in {**columns, "reference_policy_logprobs": reference}.items()}
    logprobs = current.clone().requires_grad_()
    loss, _ = ClippedPGLossFn(config)(logprobs, {**data, "sample_mask": kept}, kept.sum(), (mask * kept[:, None]).sum())
    return shaped["total_reward"], advantages, loss, logprobs


VERL = "advantage.group_of_one=reward objective.log_ratio_clamp=20"
PPO = f"{VERL} clipping=symmetric clipping.dual=3"
NEMO = "advantage.leave_one_out=true"
NEMO_KL = "kl.coef=0.1 kl.input_clamp=20 kl.output_clamp=10 kl.importance_weight=unit"
MEANS = "loss.aggregation=seq-mean-token-mean"

# Each is named by the overrides that should give the same numbers.
CASES = {
    "verl": {
        PPO: verl(),
        f"{PPO} advantage.normalize=false": verl(normalize=False),
        f"{PPO} advantage.normalize=false advantage.leave_one_out=true": verl("rloo"),
        f"advantage=hrpo {PPO}": verl(index=[HOPS[group] for group in groups]),
        f"{VERL} clipping.high=0.28 clipping.dual=3": verl(high=0.28),
        f"{VERL} clipping=gspo {MEANS}": verl(mode="gspo", low=3e-4, high=4e-4),
        f"{VERL} clipping=gspo clipping.low=0.2 clipping.high=0.2 {MEANS}": verl(mode="gspo"),
        f"{VERL} clipping=cispo clipping.high=0.28": verl(mode="cispo", high=0.28),
        f"{PPO} {MEANS} loss.entropy_coef=0.05": verl(aggregation="seq-mean-token-mean", bonus=0.05),
        f"{PPO} loss.aggregation=seq-mean-token-sum": verl(aggregation="seq-mean-token-sum"),
        f"{PPO} loss.aggregation=constant-normalized": verl(aggregation="seq-mean-token-sum-norm", scale=len(lengths) * CAP),
        **{f"{PPO} kl={name} kl.coef=0.1": verl(kl=name) for name in ("k1", "k2")},
        f"{PPO} kl=k3 kl.coef=0.1 kl.input_clamp=20 kl.output_clamp=10": verl(kl="k3"),
    },
    "NeMo RL": {
        NEMO: nemo(),
        "advantage.normalize=false clipping.high=0.28": nemo(False, False, ratio_clip_max=0.28),
        f"clipping.dual=3 {MEANS}": nemo(False, ratio_clip_c=3, token_level_loss=False),
        f"{NEMO} clipping=none": nemo(ratio_clip_min=1, ratio_clip_max=1e9),
        f"{NEMO} clipping=gspo {MEANS}": nemo(
            sequence_level_importance_ratios=True, token_level_loss=False, ratio_clip_min=3e-4, ratio_clip_max=4e-4
        ),
        f"{NEMO} clipping=cispo clipping.low=1 clipping.high=1": nemo(use_cispo=True, ratio_clip_min=1, ratio_clip_max=1),
        **{f"{NEMO} kl={k} {NEMO_KL}": nemo(reference_policy_kl_penalty=0.1, reference_policy_kl_type=k) for k in ("k1", "k2", "k3")},
        f"{NEMO} kl=k1 {NEMO_KL} kl.output_clamp=null": nemo(
            reference_policy_kl_penalty=0.1, reference_policy_kl_type="k1", kl_output_clamp_value=None
        ),
        f"{NEMO} kl=k3 {NEMO_KL} kl.importance_weight=ratio": nemo(reference_policy_kl_penalty=0.1, use_on_policy_kl_approximation=True),
        f"{NEMO} batch=[overlong_filtering]": nemo(filtering=True),
        f"{NEMO} batch=[overlong_filtering] {MEANS}": nemo(filtering=True, token_level_loss=False),
        f"{NEMO} batch=[overlong_shaping] batch.overlong_shaping.max_length=7 batch.overlong_shaping.buffer=2": nemo(
            shaping={"overlong_buffer_length": 2, "overlong_buffer_penalty": 1, "max_response_length": 7}
        ),
    },
}


def tokens(values):
    return [float(f"{value:.9g}") for value in values[mask.bool()].tolist()]


def record(source, overrides, shaped, advantages, loss, logprobs):
    loss.backward()
    figures = {"rewards": shaped.tolist(), "advantages": advantages[:, 0].tolist(), "loss": loss.item(), "gradient": tokens(logprobs.grad)}
    return {"source": source, "overrides": overrides, **figures}


episodes = [
    {"group": group, "hops": HOPS[group], "reward": reward, "length": length}
    for group, reward, length in zip(groups, rewards.tolist(), lengths.tolist())
]
inputs = {"logprobs": tokens(current), "oldLogprobs": tokens(old), "refLogprobs": tokens(reference), "entropy": tokens(entropy)}
cases = [record(source, overrides, *result) for source, named in CASES.items() for overrides, result in named.items()]
write_json(GOLDEN / "losses.json", {"cap": CAP, "episodes": episodes, "tokens": inputs, "cases": cases})
