"""Serves one instance of a user's environment class, for `env=python`."""

import io
import numbers

from recipe_bridge import Bridge, InputError
from recipe_import import load

env = None


def start(_, module, name, options):
    global env
    factory = getattr(load(module), name, None)
    if not callable(factory):
        raise InputError(f"{module} has no class {name}\n  name yours after a colon: env.module={module}:MyEnv")
    env = factory(**options)
    missing = [method for method in ("tasks", "reset", "step", "verdict") if not hasattr(env, method)]
    if missing:
        raise InputError(f"{name} in {module} has no method {', '.join(missing)}\n  docs/environments/python.md lists what it needs")
    return {"expert": hasattr(env, "expert")}


def _sendable(observation):
    screenshot = observation.get("screenshot") if isinstance(observation, dict) else None
    if screenshot is None or isinstance(screenshot, (bytes, bytearray)):
        return observation
    if not hasattr(screenshot, "convert"):
        hint = "give the bytes of an image file, or a Pillow image: PIL.Image.fromarray makes one of an array"
        raise InputError(f"an observation's screenshot has the type {type(screenshot).__name__}\n  {hint}")
    file = io.BytesIO()
    screenshot.convert("RGB").save(file, format="PNG", compress_level=1)
    return {**observation, "screenshot": file.getvalue()}


def _refuse_large_integers(value):
    """A task goes to the host and back, and its numbers are float64 there."""
    if isinstance(value, (dict, list, tuple)):
        for item in value.values() if isinstance(value, dict) else value:
            _refuse_large_integers(item)
    elif isinstance(value, numbers.Integral) and abs(int(value)) > 2**53:
        raise InputError(f"tasks() returned the integer {value}, which would reach reset() rounded\n  give one above 2**53 as a string")


def tasks(_):
    splits = env.tasks()
    _refuse_large_integers(splits)
    return splits


def step(_, action):
    result = env.step(action)
    if not isinstance(result, (tuple, list)) or len(result) not in (2, 3):
        raise InputError(f"{type(env).__name__}.step() must return two values, or three\n  return observation, over, and a reward if there is one")
    return dict(zip(("observation", "over", "reward"), (_sendable(result[0]), *result[1:])))


if __name__ == "__main__":
    Bridge().serve(
        {
            "start": start,
            "tasks": tasks,
            "reset": lambda _, task: _sendable(env.reset(task)),
            "step": step,
            "verdict": lambda _, end: env.verdict(end),
            "expert": lambda _: env.expert(),
        },
        dispose=lambda: hasattr(env, "close") and env.close(),
    )
