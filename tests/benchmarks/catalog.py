"""Tool search on a real catalog: python -m tests.benchmarks.catalog FOLDER

The folder holds `tools.json`, from each server's name to its tool definitions, and `tasks.jsonl`, where each line has
the `queries` that a model wrote for a task and the names of the `tools` that the task needs.
"""

import json
import sys
from pathlib import Path

from mcphost.catalog.search import Index
from mcphost.tools import Tool


def read_tools(path):
    tools = []
    for server, definitions in json.loads(path.read_bytes()).items():
        tools += [Tool(server, definition["name"], definition) for definition in definitions]
    return tools


def count_found(index, task, limit):
    """How many of the task's tools are among the best `limit` for any of its queries."""
    shown = set()
    for query in task["queries"]:
        shown.update(tool.name for tool in index.search(query, limit))
    return len(shown.intersection(task["tools"]))


def main(folder):
    tools = read_tools(folder / "tools.json")
    tasks = [json.loads(line) for line in (folder / "tasks.jsonl").read_bytes().splitlines()]
    print(f"{len(tools)} tools, {len(tasks)} tasks")
    index = Index(tools)
    needed = sum(len(task["tools"]) for task in tasks)
    for limit in (5, 15):
        found = sum(count_found(index, task, limit) for task in tasks)
        print(f"recall at {limit}: {found} of {needed}, {found / needed:.3f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
