"""An environment for `env=python`: click three numbers, the smallest first. docs/environments/python.md explains each method.

    recipe run miniwob-grpo scale=smoke env=python env.module=python/example_env.py
"""

import itertools
import random


class Env:
    def __init__(self, largest=6):
        self.largest = largest

    def tasks(self):
        orders = list(itertools.permutations(range(1, self.largest + 1), 3))
        random.Random(0).shuffle(orders)
        tasks = [{"id": str(numbers), "template": "sort", "max_steps": 3, "data": numbers} for numbers in orders]
        held_out = len(tasks) // 5
        return {"train": tasks[held_out:], "test": tasks[:held_out]}

    def reset(self, task):
        self.numbers = task["data"]
        self.remaining = sorted(range(3), key=self.numbers.__getitem__)
        return self._observe()

    def step(self, action):
        right = action["element"] == self.remaining[0]
        if right:
            self.remaining.pop(0)
        return self._observe(), not right or not self.remaining

    def verdict(self, end):
        return {"goal": not self.remaining, "progress": 1 - len(self.remaining) / 3}

    def expert(self):
        return {"type": "click", "element": self.remaining[0]}

    def _observe(self):
        buttons = [{"id": index, "kind": "button", "text": str(self.numbers[index])} for index in sorted(self.remaining)]
        return {"instruction": "Click the smallest number.", "elements": buttons}
