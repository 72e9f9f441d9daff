"""Ranking tools for a query: BM25F over each tool's fields, with its server's as a prior."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from mcphost.catalog.words import ABOUT_ANY_TOOL, RELATED, stems, words
from mcphost.schema.shape import follow, properties
from mcphost.tools import Tool

_FIELD_WEIGHTS = (1, 2, 1, 1, 0.7)  # server, name, first sentence, description, arguments
_SATURATION, _LENGTH_BIAS = 1.2, 0.75  # BM25's usual k1 and b
_SERVER_WEIGHT = 0.4  # a query often names the kind of server, in words that only its other tools use
_RELATED_WEIGHT = 0.5
_NAMESAKE_WEIGHT = 0.5  # a second tool of the same name adds little to a short list

Document = Sequence[Sequence[str]]  # the terms of each field


class _Scorer:
    def __init__(self, documents: Sequence[Document], weights: Sequence[float]) -> None:
        self._size = len(documents)
        self._counts: dict[str, dict[int, float]] = defaultdict(lambda: defaultdict(float))
        for field, weight in enumerate(weights):
            # A run of character pairs is one word's worth, or text in such scripts would all count as long.
            lengths = [sum(1 if term.isascii() else 0.3 for term in document[field]) for document in documents]
            usual = sum(lengths) / max(self._size, 1) or 1
            for number, (document, length) in enumerate(zip(documents, lengths, strict=True)):
                share = weight / (1 - _LENGTH_BIAS + _LENGTH_BIAS * length / usual)
                for term in document[field]:
                    self._counts[term][number] += share

    def scores(self, term: str) -> dict[int, float]:
        counts = self._counts.get(term, {})
        rarity = math.log(1 + (self._size - len(counts) + 0.5) / (len(counts) + 0.5))
        return {number: rarity * count / (count + _SATURATION) for number, count in counts.items()}


class Index:
    def __init__(self, tools: Sequence[Tool]) -> None:
        self._tools = tools
        fields = [[words(text) for text in _fields(tool)] for tool in tools]
        stem = stems(
            [word for tool in fields for field in tool for word in field] + f"{RELATED} {ABOUT_ANY_TOOL}".split()
        )
        documents = [[[stem[word] for word in field] for field in tool] for tool in fields]
        by_server: dict[str, list[str]] = defaultdict(list)
        for tool, (server, name, _, description, _) in zip(tools, documents, strict=True):
            by_server[tool.server] += server + name + description
        self._servers = {name: number for number, name in enumerate(by_server)}
        self._of_tools = _Scorer(documents, _FIELD_WEIGHTS)
        self._of_servers = _Scorer([[terms] for terms in by_server.values()], [1])
        self._empty = {stem[word] for word in ABOUT_ANY_TOOL.split()}
        self._related = {
            stem[word]: {stem[w] for w in line.split()} for line in RELATED.splitlines() for word in line.split()
        }

    def search(self, query: str, limit: int) -> list[Tool]:
        """Best first. A tool's exact name always comes first."""
        scores = self._scores(query)
        seen: Counter[str] = Counter()
        for number in sorted(scores, key=lambda number: -scores[number]):
            scores[number] *= _NAMESAKE_WEIGHT ** seen[self._tools[number].name]
            seen[self._tools[number].name] += 1
        scores |= {
            number: math.inf for number, tool in enumerate(self._tools) if query.strip() in (tool.name, tool.label)
        }
        return [self._tools[number] for number in sorted(scores, key=lambda number: -scores[number])[:limit]]

    def _scores(self, query: str) -> dict[int, float]:
        asked = words(query)[:200]
        terms = Counter(map(stems(asked).__getitem__, asked))
        tools: dict[int, float] = defaultdict(float)
        servers: dict[int, float] = defaultdict(float)
        for term in sorted(terms.keys() - self._empty or terms):
            best = self._of_tools.scores(term)
            for other in self._related.get(term, set()) - terms.keys():
                for number, score in self._of_tools.scores(other).items():
                    best[number] = max(best.get(number, 0), score * _RELATED_WEIGHT)
            for total, found in ((tools, best), (servers, self._of_servers.scores(term))):
                for number, score in found.items():
                    total[number] += score * math.sqrt(terms[term])
        return {n: score + _SERVER_WEIGHT * servers[self._servers[self._tools[n].server]] for n, score in tools.items()}


def _fields(tool: Tool) -> tuple[str, ...]:
    schema = tool.schema
    arguments = " ".join(f"{key} {follow(f, schema).get('description', '')}" for key, f in properties(schema).items())
    sentence = re.split(r"\n|。|\.\s", tool.description, maxsplit=1)[0]
    return tool.server, f"{tool.name} {tool.definition.get('title', '')}", sentence, tool.description, arguments
