"""Reward functions in TRL's convention. trl_rewards.py gives this file to TRL, and test/slow/python-reward.test.js to `reward=python`."""

import asyncio
import functools

PEERS = {}


def text_of(item):
    return item if isinstance(item, str) else item[-1]["content"]


def correct(completions, answer, **kwargs):
    return [None if right is None else right in text_of(completion) for completion, right in zip(completions, answer)]


def rhymes(completions, kind, rhyme, **kwargs):
    return [float(text_of(c).endswith(end)) if k == "verse" else None for c, k, end in zip(completions, kind, rhyme)]


def _length(completion_ids, completions, unit, **kwargs):
    return [len(ids) / unit if text_of(completion) != "pass" else float("nan") for ids, completion in zip(completion_ids, completions)]


length = functools.partial(_length, unit=8)


def shape(prompts, completions, **kwargs):
    """It tells texts from chats, and one role from another."""

    def size(item):
        return len(item) if isinstance(item, str) else sum(len(message["role"]) + 2 * len(message["content"]) for message in item)

    return [None if text_of(c) == "pass" else (size(p) - size(c)) / 16 for p, c in zip(prompts, completions)]


async def _meet(own, other):
    """It returns only if the other async function is under way too."""
    PEERS.setdefault(own, asyncio.Event()).set()
    await asyncio.wait_for(PEERS.setdefault(other, asyncio.Event()).wait(), 20)


async def warms_up(completions, trainer_state, log_metric, log_extra, **kwargs):
    await _meet(("warms_up", trainer_state.global_step), ("longest", trainer_state.global_step))
    log_metric("passes", sum(text_of(c) == "pass" for c in completions))
    log_extra("seen", [True] * len(completions))
    return [None if text_of(c) == "pass" else trainer_state.global_step / trainer_state.max_steps for c in completions]


class Longest:
    async def __call__(self, completions, trainer_state, **kwargs):
        await _meet(("longest", trainer_state.global_step), ("warms_up", trainer_state.global_step))
        most = max(len(text_of(c)) for c in completions)
        return tuple(1 if len(text_of(c)) == most else None for c in completions)


longest = Longest()
