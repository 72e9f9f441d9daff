"""An image that a provider refuses is left out, with a note. Nothing else is."""

import json

import pytest

from tests.support.asking import ask, pictures
from tests.support.model import Events, Refuse, results

pytestmark = pytest.mark.anyio
GOOD = "R09PRA=="
HUGE = "SFVHRQ=="
AT_ONCE = {"Retry-After": "0"}


def shows(body, data):
    return f"base64,{data}" in json.dumps(body)


def refusing(data, refusal):
    def step(body):
        if shows(body, data):
            return refusal
        return "Fine."

    return step


@pytest.mark.parametrize(
    "refusal",
    [
        Refuse(400, "messages[3].content must be a string"),
        Refuse(500, "image input is not supported - hint: you may need to provide the mmproj", AT_ONCE),
        Refuse(404, "No endpoints found that support image input"),
    ],
)
async def test_a_refused_image_becomes_a_note_whatever_the_refusal_says(app, refusal):
    model = app.configure([("s__give", pictures(HUGE))], refusing(HUGE, refusal))
    answer, shown = await ask(app)
    assert answer.answer == "Fine."
    assert "cannot see image" in results(model.requests[-1])[0]
    assert "a note in place" in shown[-1]


async def test_only_the_refused_image_is_left_out_and_it_stays_out(app):
    too_large = Refuse(400, "At least one of the image dimensions exceed max allowed size: 8000 pixels")
    model = app.configure([("s__give", pictures(GOOD, HUGE))], refusing(HUGE, too_large))
    first, _ = await ask(app)
    accepted = model.requests[-1]["messages"]
    assert shows(accepted, GOOD)
    model.requests.clear()
    await ask(app, "And now?", resume=first.conversation)
    [resumed] = model.requests
    assert resumed["messages"][: len(accepted)] == accepted


async def test_a_refusal_for_another_reason_costs_no_image(app):
    unknown = Refuse(400, "Unknown model revision")
    show = [("s__give", pictures(GOOD))]
    model = app.configure(show, unknown)
    async with app.open(allow=["*:*"]) as client:
        failed = await client.ask("go")
        model.script = [show, "Fine."]
        await client.ask("go")
    assert "Unknown model revision" in failed.error.message
    assert shows(model.requests[-1], GOOD)


@pytest.mark.parametrize("mishaps", [[Refuse(500, "Try later", AT_ONCE)] * 4, [Events([{"error": "Upstream died"}])]])
async def test_a_server_that_fails_for_a_while_costs_no_image(app, mishaps):
    model = app.configure([("s__give", pictures(GOOD))], *mishaps, "Fine.")
    answer, _ = await ask(app)
    assert answer.answer == "Fine."
    assert shows(model.requests[-1], GOOD)
