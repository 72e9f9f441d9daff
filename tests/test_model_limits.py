"""A local server's real window is found, and a prompt that it cut gets no answer."""

import json

import pytest

from tests.support.asking import ADD, ask, ollama
from tests.support.model import Events, Refuse, delta, fragment

pytestmark = pytest.mark.anyio
LONG = "word " * 5000


def counted(tokens, *events):
    return Events([*events, delta("stop", content="Hm?") | {"usage": {"prompt_tokens": tokens}}])


async def test_a_prompt_too_long_for_ollama_is_refused_with_the_fix(app):
    ollama(app.configure("Fine.", servers={}), ["completion", "tools"], 4096)
    answer, _ = await ask(app, LONG)
    assert "OLLAMA_CONTEXT_LENGTH" in answer.error.message


async def test_an_ollama_model_without_tools_is_refused_with_the_fix(app):
    ollama(app.configure("Fine."), ["completion"], 4096)
    answer, _ = await ask(app)
    assert "ollama pull" in answer.error.message


async def test_llama_cpp_is_not_left_to_drop_the_tools(app):
    model = app.configure("Fine.")
    settings = {"n_ctx": 8192}
    model.pages["/props"] = {"default_generation_settings": settings, "chat_template_caps": {"supports_tools": False}}
    answer, _ = await ask(app)
    assert "--jinja" in answer.error.message
    assert model.requests == []


async def test_a_llama_cpp_router_is_asked_about_the_one_model(app):
    def props(request):
        windows = {"m": 4096, None: 0}
        return {"default_generation_settings": {"n_ctx": windows[request.query.get("model")]}}

    app.configure("Fine.", servers={}).pages["/props"] = props
    answer, _ = await ask(app, LONG)
    assert "takes 4,096" in str(answer.error)


async def test_lm_studio_is_asked_what_it_loaded_the_model_with(app):
    entry = {"id": "m", "state": "not-loaded", "max_context_length": 131072}

    def load(body):
        entry.update(state="loaded", loaded_context_length=4096)
        return "Fine."

    app.configure(load, servers={}).pages["/api/v0/models"] = {"data": [entry]}
    answer, _ = await ask(app, LONG)
    assert "takes 4,096" in str(answer.error)


@pytest.mark.parametrize(
    "words",
    [
        "Cannot truncate prompt with n_keep (5021) >= n_ctx (4096)",
        "The number of tokens to keep is greater than the context length (n_keep: 5021>= n_ctx: 4096)",
        "However, the model is loaded with context length of only 4096 tokens, which is not enough.",
    ],
)
async def test_the_window_is_learnt_from_lm_studios_error(app, words):
    app.configure(Refuse(400, {"error": words}), servers={})
    answer, _ = await ask(app, LONG)
    assert "takes 4,096" in answer.error.message


async def test_a_reply_to_a_prompt_that_was_cut_all_the_same_is_no_answer_and_runs_nothing(app):
    app.configure(counted(300, fragment("s__add", ADD, id="a")))
    answer, _ = await ask(app, LONG)
    assert "read only 300 tokens" in answer.error.message
    assert app.ran() == []


async def test_a_prompt_that_ollama_cut_to_half_its_window_gets_no_answer(app):
    ollama(app.configure(counted(2050), servers={}), ["tools"], 4096)
    answer, _ = await ask(app, "word " * 1500)
    assert "cut the prompt" in str(answer.error)


async def test_a_whole_prompt_that_happens_to_have_that_length_gets_its_answer(app):
    ollama(app.configure(counted(2050), counted(2057), servers={}), ["tools"], 4096)
    answer, _ = await ask(app, "word " * 1500)
    assert answer.answer == "Hm?"


async def test_the_reply_to_a_prompt_from_which_ollama_dropped_the_question_is_thrown_away(app):
    call = fragment("s__echo", json.dumps({"text": "a"}), id="a")
    script = [counted(3000, call), counted(2500), counted(2500), "With room made."]
    ollama(app.configure(*script), ["tools"], 4096)
    answer, _ = await ask(app, "word " * 1000)
    assert answer.answer == "With room made."
