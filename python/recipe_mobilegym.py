"""Serves the tasks and judges of a MobileGym checkout, for `env=mobilegym`. It runs in the checkout's folder; the host has the page."""

import asyncio
import json
import os
import re
import sys
from types import ModuleType, SimpleNamespace

from recipe_bridge import Bridge

bridge = Bridge()
sys.path.insert(0, os.getcwd())
# Only the checkout's own agents call it, and it is half of the time and memory that the imports take.
sys.modules["openai"] = ModuleType("openai")

from bench_env.config import DIFFICULTY_MAX_STEPS
from bench_env.env.base import Observation
from bench_env.env.mobile_gym import MobileGymEnv
from bench_env.env.stopwatch import StopWatch
from bench_env.runner.base import Controller, Evaluator
from bench_env.splits import resolve_split
from bench_env.task.registry import TaskRegistry, load_tasks

CHINESE = re.compile("[\u4e00-\u9fff]")

registry = TaskRegistry()
episodes = {}


class Phone:
    """What a task's set-up takes for MobileGym's env. Unlike that, it lets a failed write fail."""

    def __init__(self, request):
        self._call = request.call
        self.stopwatch = StopWatch()
        self.page = self

    async def reset(self, app_ids=None):
        self._call("load_data", apps=list(app_ids or []))

    async def open_app(self, app_name, **_):
        self._call("open_apps", apps=[app_name])

    async def warm_apps(self, app_ids, **_):
        self._call("open_apps", apps=list(app_ids))

    async def get_state(self, **_):
        return (await self.get_observation()).state

    async def set_state(self, patch, deep=True, reload=False):
        if reload:
            raise NotImplementedError("a set-up that reloads the page")
        self._call("set_state", patch=patch, deep=deep)

    async def get_observation(self):
        return Observation(**json.loads(self._call("read")))

    async def evaluate(self, source, argument=None):
        return self._call("evaluate", source=source, argument=argument)


def start(_):
    return {"app_names": MobileGymEnv.APP_NAME_MAP, "user_agent": MobileGymEnv.MOBILE_USER_AGENT, "level_steps": DIFFICULTY_MAX_STEPS}


def tasks(_, split, seed):
    wanted = resolve_split(split)
    return [
        {
            "name": task.id,
            "seed": task._seed,
            "apps": list(task.apps),
            "level": task.difficulty,
            "own_steps": getattr(task, "max_steps", None),
            "answer_sheet": bool(getattr(task, "answer_fields", None)),
        }
        for task in load_tasks(registry=registry, sample_n=1, seed=seed)
        if task.id in wanted
    ]


def set_up(request, episode, name, seed, english):
    task = registry.create_task(name, _seed=seed)  # A new one each time: the set-up changes it.
    if english:
        task._template_index = next((index for index, wording in enumerate(task.templates) if not CHINESE.search(wording)), None)
    first, parameters = asyncio.run(Controller.setup(Phone(request), task, "grounded"))
    episodes[episode] = task, first
    plain = {key: value for key, value in parameters.items() if isinstance(value, (str, int, bool))}
    return {"instruction": task.description, "parameters": plain}


def judge(_, episode, last, answer):
    task, first = episodes[episode]
    evaluator = Evaluator("state", None, "grounded")
    result = asyncio.run(evaluator.evaluate(task, first, Observation(**json.loads(last)), SimpleNamespace(agent_answer=answer)))
    error = result.judge_error or next((change["after"] for change in result.warnings if change["field"] == "_error"), None)
    if error:
        raise RuntimeError(f"the judge of {task.id} failed: {error}")
    checks = [check for check in result.issues if "passed" in check]
    return {
        "goal": bool(result.success),
        "progress": result.progress,
        "sideEffects": [str(change["field"]) for change in result.warnings],
        "facts": {"checks": [{"field": str(check["field"]), "passed": bool(check["passed"])} for check in checks]},
    }


def forget(_, episode):
    episodes.pop(episode, None)


bridge.serve({method.__name__: method for method in (start, tasks, set_up, judge, forget)}, threaded=True)
