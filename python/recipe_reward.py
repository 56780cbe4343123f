"""Calls a user's reward functions as TRL's GRPOTrainer does, for `reward=python`. It needs no TRL."""

import asyncio
import inspect
import math
import os
from types import SimpleNamespace

from recipe_bridge import Bridge, InputError
from recipe_import import load

functions = {}
# One loop for the whole stage, since a client that an async function keeps is bound to the loop that first used it.
loop = None


def start(_, file, names, key):
    global loop
    loop = asyncio.new_event_loop()
    module = load(file)
    for name in names:
        functions[name] = getattr(module, name, None)
        if not callable(functions[name]):
            known = [each for each, value in vars(module).items() if inspect.isfunction(value) and not each.startswith("_")]
            raise InputError(f"{os.path.basename(file)} has no function {name}\n  set {key}.functions to some of: {', '.join(known)}")


def _required(function):
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # Compiled code may have no signature.
        return []
    return [each.name for each in parameters if each.default is each.empty and each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)]


def _number(value):
    """None for no reward, which NaN also means. JSON has no infinity, so that is sent as text."""
    if isinstance(value, (str, bytes)):
        raise TypeError
    number = math.nan if value is None else float(value)
    return None if math.isnan(number) else number if math.isfinite(number) else str(number)


def _numbers(name, result, count):
    try:
        numbers = [_number(value) for value in result]
    except (TypeError, ValueError):
        raise TypeError(f"{name} returned {result!r:.200}, but must return a list of numbers or None") from None
    if len(numbers) != count:
        raise ValueError(f"{name} returned {len(numbers)} rewards for {count} completions")
    return numbers


async def _together(awaitables):
    return await asyncio.gather(*awaitables, return_exceptions=True)


def score(_, columns, facts, state):
    count, logged, absent = len(columns["completions"]), {}, set()
    given = {
        **columns,
        "trainer_state": SimpleNamespace(**state),
        "log_metric": lambda name, value: logged.setdefault(str(name), []).append(float(value)),
        "log_extra": lambda column, values: None,
    }

    def call(function):
        # A data set has None where a row lacks a column, and a whole batch may lack it.
        lacking = [name for name in _required(function) if name not in given]
        absent.update(name for name in lacking if name not in facts)
        return function(**given, **{name: facts.get(name, [None] * count) for name in lacking})

    # Calling an async function runs none of it, so these run together after the others.
    results = {name: call(function) for name, function in functions.items()}
    waiting = [name for name, result in results.items() if inspect.isawaitable(result)]
    for name, result in zip(waiting, loop.run_until_complete(_together([results[name] for name in waiting]))):
        if isinstance(result, BaseException):
            raise result
        results[name] = result
    means = {name: sum(values) / len(values) for name, values in logged.items()}
    return {
        "rewards": [_numbers(name, result, count) for name, result in results.items()],
        "metrics": {name: mean for name, mean in means.items() if math.isfinite(mean)},
        "absent": sorted(absent),
    }


if __name__ == "__main__":
    Bridge().serve({"start": start, "score": score})
