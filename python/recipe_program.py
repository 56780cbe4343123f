"""The process in which a Python module plays the episodes of env=program, one at a time.

It reads a line of JSON for each episode. To file descriptor 3 it writes {"output": ...} or {"failure": ...}: once for loading the
module, and then for each episode.
"""

import asyncio
import importlib.util
import inspect
import json
import os
import sys
import traceback


def load(path, name):
    sys.path[0] = os.path.dirname(os.path.abspath(path))
    spec = importlib.util.spec_from_file_location("recipe_user_program", path)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    if not callable(getattr(module, name, None)):
        raise TypeError(f"it has no function named {name}")
    return getattr(module, name)


def output_of(result):
    if isinstance(result, str):
        return json.dumps({"answer": result})
    if isinstance(result, dict) and ("reward" in result or "answer" in result):
        # NumPy's and PyTorch's scalars have item().
        return json.dumps(result, default=lambda value: value.item() if hasattr(value, "item") else str(value))
    raise TypeError(f"the function returned {result!r:.200}, but must return a dict with a reward or an answer, or a str")


def main():
    path, name = sys.argv[1:]
    del sys.argv[1:]
    os.set_inheritable(3, False)
    channel = os.fdopen(3, "w")

    def report(**outcome):
        print(json.dumps(outcome), file=channel, flush=True)

    # One loop for all episodes, since HTTP clients that a library keeps are bound to it.
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    try:
        play = load(path, name)
        report(output="")
        for line in sys.stdin.buffer:
            request = json.loads(line)
            os.environ.update(request["variables"])
            result = play(request["row"])
            report(output=output_of(loop.run_until_complete(result) if inspect.isawaitable(result) else result))
    except Exception as error:
        traceback.print_exc()
        report(failure=f"raised {type(error).__name__}: {error}")


if __name__ == "__main__":
    main()
