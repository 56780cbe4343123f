"""Serves two small environments through OpenEnv's own server: one with an action of its own at /counter, and one of MCP tools at /tools."""

import argparse
import time
import uuid

import uvicorn
from fastapi import FastAPI
from fastmcp import FastMCP
from openenv.core.env_server.http_server import create_app
from openenv.core.env_server.interfaces import Environment
from openenv.core.env_server.mcp_environment import MCPEnvironment
from openenv.core.env_server.mcp_types import CallToolAction, CallToolObservation
from openenv.core.env_server.types import Action, Observation, State


class Add(Action):
    """Adds to the count."""

    amount: int


class Count(Observation):
    count: int
    target: int


class Counter(Environment):
    """A step costs a quarter, unless it reaches the target. Adding 0 has no reward, 13 crashes, 14 hangs, and 15 has a huge answer."""

    SUPPORTS_CONCURRENT_SESSIONS = True

    def reset(self, seed=None, episode_id=None, target=5, **kwargs):
        self.count, self.target = seed or 0, target
        return Count(count=self.count, target=target, metadata={"solution": target - self.count})

    def step(self, action, **kwargs):
        if action.amount == 13:
            raise RuntimeError("unlucky")
        if action.amount == 14:
            time.sleep(600)
        if action.amount == 15:
            return Count(count=0, target=0, metadata={"padding": "x" * 2**24})
        self.count += action.amount
        done = self.count == self.target
        return Count(count=self.count, target=self.target, done=done, reward=True if done else -0.25 if action.amount else None)

    @property
    def state(self):
        return State(episode_id=str(uuid.uuid4()))


class Notes(MCPEnvironment):
    def __init__(self):
        notes, mcp = [], FastMCP("notes")

        @mcp.tool
        def note(text: str) -> str:
            """Keeps a note, and lists all."""
            notes.append(text)
            return ", ".join(notes)

        super().__init__(mcp)

    def reset(self, seed=None, episode_id=None, **kwargs):
        return Observation()

    def _step_impl(self, action, timeout_s=None, **kwargs):
        raise ValueError("only tools")

    @property
    def state(self):
        return State()


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--host")
    parser.add_argument("--port", type=int)
    app = FastAPI()
    app.mount("/counter", create_app(Counter, Add, Count, max_concurrent_envs=3))
    app.mount("/tools", create_app(Notes, CallToolAction, CallToolObservation))
    uvicorn.run(app, **vars(parser.parse_args()), log_level="warning")
