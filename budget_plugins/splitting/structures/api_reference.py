"""API references: one endpoint or signature is one unit."""

import re
from bisect import bisect_left
from collections.abc import Iterator

from budget_plugins.splitting.outline import Outline
from budget_plugins.splitting.structures import markdown
from budget_plugins.splitting.structures.commonmark import Block, lines_matching
from budget_plugins.splitting.structures.markdown import LINE_LEVEL, Mark

_ROUTE = r"(?P<method>GET|POST|PUT|PATCH|DELETE|HEAD|OPTIONS)[*` \t]{1,8}(?P<path>(?:/|https?://)[^\s`*)]*)"
_ROUTE_IN_TITLE = re.compile(rf"\b{_ROUTE}")
_ROUTE_LINE = re.compile(rf"^[ \t]{{0,3}}(?:[-*+] )?[*`]{{0,3}}{_ROUTE}.*", re.MULTILINE)
_SIGNATURE = re.compile(r"(?:[\w<>*&]+ ){0,3}[\w.:$]+\(.*\)(?: ?(?:->|→|:).*)?")
_PART_OF_AN_ENDPOINT = re.compile(
    r"\b(?:param(?:eter)?|argument|request|response|example|return|header|body|error)s?\b", re.IGNORECASE
)


def outline(text: str) -> Outline:
    return markdown.outline(text, _marks)


def _marks(text: str, blocks: list[Block]) -> Iterator[Mark]:
    lines = list(lines_matching(_ROUTE_LINE, text, blocks, "Paragraph", "List"))
    in_code = list(lines_matching(_ROUTE_LINE, text, blocks, "CodeBlock"))
    headings = [Mark(0, 0, 0, ""), *markdown.headings(text, blocks)]
    opener = headings[0]
    for heading, end in zip(headings, [*(h.start for h in headings[1:]), len(text)], strict=True):
        routes = _between(lines, heading.end, end)
        is_part = bool(opener.label) and bool(_PART_OF_AN_ENDPOINT.search(heading.title))
        if route := _ROUTE_IN_TITLE.search(heading.title):
            yield (opener := _naming(heading, _endpoint(route)))
        elif _SIGNATURE.fullmatch(heading.title):
            yield (opener := _naming(heading, heading.title))
        elif opener.label and (heading.level > opener.level or (is_part and opener.level == LINE_LEVEL)):
            pass
        elif heading.level and len(named := routes or _between(in_code, heading.end, end)[:1]) == 1:
            yield (opener := _naming(heading, _endpoint(named[0])))  # "List users", then its route
        elif heading.level:
            yield (opener := heading)
        for route in routes:
            if _endpoint(route) != opener.label.get("endpoint"):
                yield (opener := _naming(Mark(*route.span(), LINE_LEVEL, ""), _endpoint(route)))


def _between(matches: list[re.Match[str]], start: int, end: int) -> list[re.Match[str]]:
    low, high = (bisect_left(matches, position, key=lambda match: match.start()) for position in (start, end))
    return matches[low:high]


def _endpoint(route: re.Match[str]) -> str:
    return f"{route['method']} {route['path']}"


def _naming(mark: Mark, endpoint: str) -> Mark:
    return mark._replace(label={"endpoint": endpoint}, lead=endpoint + "\n")
