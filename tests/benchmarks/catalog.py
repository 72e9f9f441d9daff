"""Tool search on a real catalog: python -m tests.benchmarks.catalog FOLDER

The folder holds `tools.json`, from each server's name to its tool definitions, and `tasks.jsonl`, where each line has
the `queries` that a model wrote for a task and the names of the `tools` that the task needs.
"""

import asyncio
import json
import sys
from pathlib import Path

import mcphost
from mcphost.catalog.search import Index
from tests.benchmarks.bench import Model, config, enter_scratch_home, stub
from tests.support.model import results, tool_names


async def examine(catalog, tasks):
    for number, definitions in enumerate(catalog.values()):
        Path(f"{number}.json").write_text(json.dumps(definitions))
    model = Model("Hello.")
    config("catalog", {name: stub(tools_file=f"{number}.json") for number, name in enumerate(catalog)}, model)
    async with mcphost.open_host("catalog.toml") as host:
        tools = await host.tools()
        await host.ask("hello")
        print(f"{len(tools)} tools; the first request has {len(json.dumps(model.requests[-1])):,} bytes")
        loaded = 0
        for tool in tools:
            model.script = [
                lambda body, tool=tool: "Done." if results(body) else [("find_tools", {"names": [tool.label]})]
            ]
            await host.ask("load it")
            loaded += len(tool_names(model.requests[-1])) == 2
        print(f"{loaded} load by name")
    index = Index(tools)
    found = [{tool.name for query in task["queries"] for tool in index.search(query, 5)} for task in tasks]
    hits = [name in names for task, names in zip(tasks, found, strict=True) for name in task["tools"]]
    print(f"recall at 5: {sum(hits)} of {len(hits)}, {sum(hits) / len(hits):.3f}")


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    with enter_scratch_home():
        lines = (folder / "tasks.jsonl").read_text().splitlines()
        asyncio.run(examine(json.loads((folder / "tools.json").read_text()), [json.loads(line) for line in lines]))
