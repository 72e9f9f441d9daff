"""What some rows would cost, worked out without asking the model."""

from msgspec import Struct

from mcphost.agent import briefing
from mcphost.agent.agent import Agent
from mcphost.agent.tokens import message_tokens, tokens
from mcphost.answers import Usage
from mcphost.batch.rows import Row
from mcphost.data import Json
from mcphost.models.prices import Price
from mcphost.steps import User


class Estimate(Struct, frozen=True, kw_only=True):
    """For the first request of each question, with nothing cached. Tool calls and answers add to it."""

    questions: int = 0
    input_tokens: int = 0
    shared_tokens: int = 0  # those of the system prompt and the tools, which each question repeats
    cost: float | None = None  # in US dollars, where the price is known


async def estimate(
    agent: Agent, questions: list[Row], attached_tokens: int, schema: Json | None, price: Price | None
) -> Estimate:
    toolbox = await agent.toolbox()
    opening = briefing.describe(briefing.current_briefing(schema, agent.instructions), agent.model.window)
    shared = toolbox.cost + tokens(agent.system_prompt(toolbox)) + tokens(opening)
    total = attached_tokens
    for row in questions:
        total += shared + message_tokens([User(row.prompt or "")])
    cost = None
    if price:  # by the request, since some prices rise with its size
        cost = price(Usage(input_tokens=total // len(questions))) * len(questions)
    return Estimate(questions=len(questions), input_tokens=total, shared_tokens=shared, cost=cost)
