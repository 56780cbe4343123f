"""The same agent on OpenAI's Agents SDK for Python, with its defaults. It runs as a command, or as a module."""

import asyncio
import json
import re
import sys

from agents import Agent, AgentsException, Runner, function_tool


async def episode(row):
    @function_tool
    def search(query_list: list[str]) -> str:
        """Looks up a name."""
        return row["passages"].get(query_list[0], "No passage matches.")

    try:
        result = await Runner.run(Agent(name="solver", tools=[search]), row["question"])
    except AgentsException:
        return {"reward": 0}
    return {"reward": float(f"<answer>{row['answer']}</answer>" in result.final_output)}


if __name__ == "__main__":
    print(json.dumps(asyncio.run(episode(json.load(sys.stdin)))))
