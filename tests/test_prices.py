"""What requests cost. No hosted provider is contacted."""

import pytest

from mcphost import McphostError, Usage
from mcphost.errors import ModelError
from mcphost.text import dollars
from tests.support import billing
from tests.support.billing import A_DOLLAR_A_TOKEN, Billing, total, usage_of

pytestmark = pytest.mark.anyio
configure = billing.configure


SONNET = "anthropic/claude-sonnet-4-5"


@pytest.mark.parametrize(
    ("model", "reported", "millionths"),
    [
        # Anthropic: $3 a million in, $15 out, $0.30 for a cache read, $3.75 for a cache write.
        (SONNET, Usage(10_000, 500), 10_000 * 3 + 500 * 15),
        (SONNET, Usage(10_000, 500, cached_tokens=9_000), 1_000 * 3 + 9_000 * 0.3 + 500 * 15),
        (SONNET, Usage(10_000, 500, 6_000, 3_000), 1_000 * 3 + 6_000 * 0.3 + 3_000 * 3.75 + 500 * 15),
        # Past 200,000 tokens of input, cached ones included, the whole request costs $6, $22.50 and $0.60.
        (SONNET, Usage(200_000, 1_000), 200_000 * 3 + 1_000 * 15),
        (SONNET, Usage(250_000, 1_000, 200_000), 50_000 * 6 + 200_000 * 0.6 + 1_000 * 22.5),
        # OpenAI: $1.25 in, $10 out, $0.125 for a cache read, and nothing more for a write.
        ("openai/gpt-5", Usage(2_000, 900, 1_024, 500), 976 * 1.25 + 1_024 * 0.125 + 900 * 10),
        # More cached tokens than there was input.
        (SONNET, Usage(1_000, 0, 5_000), 1_000 * 0.3),
    ],
)
async def test_the_table_agrees_with_worked_examples(configure, model, reported, millionths):
    usage = await usage_of(model, reported)
    assert usage.cost == pytest.approx(millionths / 1e6)


async def test_the_service_tier_that_the_config_asks_for_sets_the_price(configure):
    configure({"openai": {"request": {"service_tier": "flex"}}})
    usage = await usage_of("openai/gpt-5", Usage(2_000, 900))
    assert usage.cost == pytest.approx((2_000 * 0.625 + 900 * 5) / 1e6)


async def test_claudes_fast_mode_is_charged_at_its_own_price(configure):
    usual = await usage_of("anthropic/claude-opus-4-8", Usage(2_000, 900))
    configure({"anthropic": {"request": {"speed": "fast"}}})
    fast = await usage_of("anthropic/claude-opus-4-8", Usage(2_000, 900))
    assert fast.cost > usual.cost


async def test_a_cache_that_lasts_an_hour_is_written_at_twice_the_price_of_input(configure):
    configure({"anthropic": {"request": {"cache_control": {"type": "ephemeral", "ttl": "1h"}}}})
    usage = await usage_of(SONNET, Usage(10_000, 500, 6_000, 3_000))
    assert usage.cost == pytest.approx((1_000 * 3 + 6_000 * 0.3 + 3_000 * 6 + 500 * 15) / 1e6)


@pytest.mark.parametrize(
    ("provider", "model", "request_fields", "rates", "dollars_a_million"),
    [
        ("anthropic", "m", {}, {}, 5),
        ("anthropic", "m", {"cache_control": {"type": "ephemeral", "ttl": "1h"}}, {}, 8),
        ("anthropic", "m", {}, {"cache_write": 0}, 0),
        ("openrouter", "anthropic/m", {}, {}, 5),
        ("openai", "m", {}, {}, 4),
    ],
)
async def test_a_configured_price_without_cache_write_has_claudes_surcharge(
    configure, provider, model, request_fields, rates, dollars_a_million
):
    configure({provider: {"request": request_fields, "prices": {model: {"input": 4, "output": 0} | rates}}})
    usage = await usage_of(f"{provider}/{model}", Usage(1_000_000, 0, 0, 1_000_000))
    assert usage.cost == dollars_a_million


async def test_the_config_wins_over_a_reported_cost_which_wins_over_the_table(configure):
    reported = Usage(1_000, 100, 600, 300, cost=0.5)
    assert (await usage_of(SONNET, reported)).cost == 0.5
    configure({"anthropic": {"prices": {"claude-sonnet-4-5": {"input": 2, "output": 10, "cached": 0.1}}}})
    assert (await usage_of(SONNET, reported)).cost == pytest.approx((100 * 2 + 600 * 0.1 + 300 * 2.5 + 100 * 10) / 1e6)


@pytest.mark.parametrize(
    "model", ["ollama/gpt-5", "openai/gpt-5", "anthropic/not-listed", "openrouter/openrouter/auto"]
)
async def test_a_local_moved_or_unlisted_model_has_no_price(app, configure, model):
    configure({"openai": {"base_url": app.nowhere}})
    usage = await usage_of(model, Usage(1_000, 100))
    assert usage.as_json()["cost"] is None


@pytest.mark.parametrize("reported", [Usage(), Usage(0, 50), Usage(-5, 5), Usage(10**30, 1)])
async def test_a_reply_without_usable_counts_makes_a_sum_unknown_and_keeps_the_known_part(configure, reported):
    configure(A_DOLLAR_A_TOKEN)
    async with Billing(Usage(2), reported, Usage(3)).client() as client, client.chat() as chat:
        for _ in range(3):
            await chat.ask("Hello")
        assert chat.usage.cost is None
        assert chat.usage.known_cost == 5
        assert total(client) == chat.usage


def test_no_request_costs_nothing():
    assert Usage().as_json()["cost"] == 0


@pytest.mark.parametrize(
    ("providers", "told", "window"),
    [({}, None, 8_192), ({}, 50_000, 50_000), ({"openai": {"context_window": 20_000}}, None, 20_000)],
)
async def test_the_table_gives_the_window_where_nothing_else_does(configure, providers, told, window):
    configure(providers)
    async with Billing(Usage(1_000, 1), window=told).client("openai/gpt-4") as client, client.chat() as chat:
        answer = await chat.ask("Hello")
        assert chat.context_used == pytest.approx(1_000 / window)
        async with client.chat(answer.conversation, save=False) as resumed:
            assert resumed.context_used == pytest.approx(1_000 / window)


async def test_a_resumed_chat_knows_how_full_the_window_is_though_its_last_turn_failed(configure):
    async with Billing(Usage(1_000, 1), ModelError("No."), window=10_000).client() as client:
        answer = await client.ask("Hello")
        await client.ask("Hello", resume=answer.conversation)
        async with client.chat(answer.conversation) as resumed:
            assert resumed.context_used == pytest.approx(0.1)


async def test_a_resumed_chat_estimates_how_full_the_window_is_where_no_usage_came(configure):
    async with Billing(Usage(), window=10_000).client() as client:
        answer = await client.ask("word " * 1_000)
        async with client.chat(answer.conversation) as resumed:
            assert 0.1 < resumed.context_used < 0.3


@pytest.mark.parametrize(
    ("prices", "said"),
    [
        ("3", "dollars per million tokens"),
        ("{ input = 3, output = 15 }", "dollars per million tokens"),
        ("{ gpt-4.1 = { input = 3, output = 15 } }", "a dot in quotes"),
        ("{ m = { input = 3 } }", "output"),
        ("{ m = { input = -3, output = 1 } }", "prices.m.input"),
        ("{ m = { input = nan, output = 1 } }", "prices.m.input"),
        ("{ m = { input = 3, output = 1, cache = 1 } }", "Did you mean 'cached'"),
    ],
)
async def test_a_wrong_price_is_refused_with_the_fix(app, prices, said):
    app.config_file.write_text(f"[providers.openai]\nprices = {prices}\n")
    with pytest.raises(McphostError, match=said):
        async with app.open():
            pass


@pytest.mark.parametrize(
    ("amount", "shown"),
    [(0, "$0.00"), (1234.567, "$1,234.57"), (0.5, "$0.50"), (0.01234, "$0.0123"), (0.000042, "$0.000042")],
)
def test_a_small_cost_is_not_rounded_to_nothing(amount, shown):
    assert dollars(amount) == shown
