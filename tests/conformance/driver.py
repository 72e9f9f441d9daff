"""The client that the official conformance suite runs: mcphost's own config, host and login, with a scripted person."""

import os
import sys
from pathlib import Path

import httpx
import tomli_w

from mcphost import Answerers, Client, McphostError

SAMPLES = {"number": 2, "integer": 2, "string": "a", "boolean": True}


def entry(url, scenario, context):
    oauth = {key: context[key] for key in ("client_id", "client_secret", "signing_algorithm") if key in context}
    if "private_key_pem" in context:
        oauth["private_key"] = context["private_key_pem"]
    if "client-credentials" in scenario:
        oauth["grant"] = "client_credentials"
    if "cimd" in scenario:
        oauth["client_metadata_url"] = "https://conformance-test.local/client-metadata.json"
    return {"url": url, "oauth": oauth}


async def browse(url):
    async with httpx.AsyncClient(follow_redirects=True, trust_env=False) as browser:
        await browser.get(url)


async def accept(server, params):
    fields = params["requestedSchema"]["properties"]
    content = {name: field.get("default", SAMPLES.get(field.get("type"))) for name, field in fields.items()}
    return {"action": "accept", "content": content}


async def planned_calls(client, context):
    """Those that the scenario names, or else one of each tool."""
    if context.get("toolCalls"):
        return [(call["name"], call["arguments"]) for call in context["toolCalls"]]
    calls = []
    for tool in await client.tools("s"):
        fields = tool.schema.get("properties", {})
        arguments = {name: SAMPLES.get(fields[name].get("type")) for name in tool.schema.get("required", [])}
        calls.append((tool.name, arguments))
    return calls


async def exercise(client, scenario, context):
    for name, arguments in await planned_calls(client, context):
        call = await client.call("s", name, arguments)
        print(name, call.outcome, call.error, file=sys.stderr)
        if call.error and call.error.kind == "login":
            return call.error
    if scenario == "http-standard-headers":
        for resource in await client.resources("s"):
            if "uri" in resource:
                await client.read_resource("s", resource["uri"])
        for prompt in await client.prompts("s"):
            await client.offers.prompt("s", prompt["name"])
    return None


async def play(url, scenario, context):
    """Gives the message of the failure that ended it, if any."""
    servers = {"s": entry(url, scenario, context)}
    Path(os.environ["MCPHOST_HOME"], "config.toml").write_text(tomli_w.dumps({"mcpServers": servers}))
    async with Client(answerers=Answerers(elicit=accept)) as client:
        # As a user would: try, run `mcphost login` when told to, and try again.
        for logins in range(3):
            try:
                if logins:
                    await client.servers.login("s", browse)
                failure = await exercise(client, scenario, context)
            except McphostError as error:
                failure = error.failure
            if not failure or "Run `mcphost login" not in failure.message:
                break
        return failure and failure.message
