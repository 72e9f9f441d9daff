"""Which tools a query finds, and in what order."""

import pytest

from mcphost.catalog.search import Index
from mcphost.tools import Tool


def tool(name, description="", server="s", **fields):
    return Tool(server, name, {"description": description, "inputSchema": {"properties": fields}})


TOOLS = [
    tool("getWeatherForecast"),
    tool("list_files", "Shows a folder."),
    tool("hot", "获取微博热搜榜"),
    tool("list", "Plain, though with a great many other words, which would rank it below its rival."),
    tool("book", server="travel", city={"description": "The destination."}),
    tool("to"),
]


def found(query, limit=5, tools=TOOLS):
    return [match.name for match in Index(tools).search(query, limit)]


@pytest.mark.parametrize(
    ("query", "best"),
    [("forecasting", "getWeatherForecast"), ("file", "list_files"), ("微博", "hot"), ("看看微博热搜", "hot")],
)
def test_search_knows_identifiers_word_forms_and_scripts_without_spaces(query, best):
    assert found(query) == [best]


@pytest.mark.parametrize("query", ["travel", "city", "destination"])
def test_a_tool_is_found_by_its_server_and_its_arguments(query):
    assert found(query) == ["book"]


@pytest.mark.parametrize("query", ["list", " list ", "s:list"])
def test_an_exact_name_comes_first_and_only_once(query):
    assert found(query)[:2] == ["list", "list_files"]


def test_a_name_that_is_no_search_word_is_found():
    assert found("to") == ["to"]


@pytest.mark.parametrize("query", ['folders" OR (', "NOT folder", "text:folder*", "NEAR(folder", "folder\0\ud800"])
def test_a_query_is_plain_text(query):
    assert found(query) == ["list_files"]


@pytest.mark.parametrize("query", ["", "?!", "the", "directory"])
def test_a_query_that_shares_no_word_finds_nothing(query):
    assert found(query) == []


def test_a_rare_word_counts_for_more_than_a_common_one_however_often_that_is_said():
    tools = [*TOOLS, tool("one", "Reads mail."), tool("two", "Reads notes."), tool("three", "Sends invoices.")]
    assert found("read read read invoices", 2, tools) == ["three", "one"]


def test_an_empty_catalog_finds_nothing():
    assert found("anything", tools=[]) == []
