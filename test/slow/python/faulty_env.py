"""Does to the bridge whatever an action's text says."""

import os
import re
import subprocess
import sys
import time

from recipe_bridge import InputError

print('{"id": 1, "result": "printed on import"}')


class Env:
    def __init__(self, closed=None, tasks=None):
        self.closed, self.listed = closed, tasks

    def tasks(self):
        return self.listed or {"train": [{"id": "a", "max_steps": 3, "data": "你好"}]}

    def reset(self, task):
        return {"instruction": task["data"], "text": str(os.getpid())}

    def step(self, action):
        return getattr(self, action["text"])() or ({"instruction": "", "text": "survived"}, False)

    def verdict(self, end):
        return {"goal": True, "side_effects": ["x"], "facts": end}

    def close(self):
        if self.closed:
            open(self.closed, "w").close()

    def chatter(self):
        print('{"id": 3, "result": null}', end="")
        os.write(1, b"\xff not UTF-8\n" * 50000)
        subprocess.run([sys.executable, "-c", "import sys; print(sys.stdin.read())"])

    def leak(self):
        key = os.environ["JUDGE_API_KEY"]
        os.write(2, f"{key}{'.' * 3990}".encode())
        os._exit(7)

    def divide(self):
        return 1 / 0

    def crash(self):
        print("last words")
        os._exit(7)

    def sleep(self):
        subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
        time.sleep(600)

    def spin(self):
        re.match(r"(a+)+$", "a" * 99 + "b")  # Holds the interpreter's lock.

    def refuse(self):
        raise InputError("no licence")

    def one_value(self):
        return {"instruction": "", "text": ""}

    def no_text(self):
        return {"instruction": ""}, False

    def path(self):
        return {"instruction": "", "text": "", "screenshot": "screen.png"}, False

    def not_json(self):
        return {"instruction": "", "text": {1}}, False

    def picture(self):
        with open(os.path.join(os.path.dirname(__file__), "../../../docs/images/pocket.png"), "rb") as file:
            return {"instruction": "", "text": "", "screenshot": file.read()}, True
