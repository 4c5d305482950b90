"""Texts made of the pieces that tokenizers and parsers treat specially."""

import json

from hypothesis import strategies as st

from tests.splitting.samples import FENCE, LANGUAGES, LIST, TABLE_HEAD, in_language, prose

PIECES = [
    *(
        "river",
        " lantern",
        "Tea",
        "HTTPServer",
        "don't",
        "'S",
        "'",
        "12345",
        "3.5",
        "Dr. ",
        "U.S. ",
        "ǅ",
        "ſ",
    ),
    *(" ", "  ", "    ", "\t", "\n", "\n\n", "\r\n", "\r", "\n/", " \n ", "\u00a0", "\u2028", "\x1c", "\x85"),
    *(". ", "? ", ".", ",", ":", ";", '"', "+", "/", "=", "。", "，", "{text}", "{", "<|endoftext|>", "\0"),
    *("鹤", "の", "🧑🏽\u200d🚀", "e\u0301", "\u0301", "\udce9", "\ud83d", "\ude00", "\ufeff", "\ufffd"),
    *(
        "\n# Title\n",
        "\n## Why?\n",
        "\n=====\n",
        "\n---\n",
        "---\na: b\n---\n",
        "\n- ",
        "\n1. ",
        "\n> ",
        "\n~~~\n",
    ),
    *("\nQ: How?\nA: ", "\n**Why?**\n", "\nGET /a\n", "\n### f(x)\n", "\n<div>\n", "| a | b. |\n"),
    *(f"\n{FENCE}\n", f"\n{LIST}\n", f"\n\n{TABLE_HEAD}", prose(2), *map(in_language, LANGUAGES)),
]
ENCODINGS = st.sampled_from(["cl100k_base", "o200k_base"])


def texts(least=0, most=60):
    piece = st.one_of(*[st.sampled_from(PIECES)] * 3, st.text(max_size=4))
    return st.lists(piece, min_size=least, max_size=most).map("".join)


MARKUP = [
    *(
        "<p>",
        "</p>",
        "<div>",
        "</div>",
        "<h1>",
        "</h1>",
        "<h2>A</h2>",
        "<pre>",
        "</pre>",
        "<ul>",
        "<ol>",
        "<li>",
    ),
    *(
        "<table>",
        "</table>",
        "<tr>",
        "<th>",
        "<td>",
        "<td colspan=2 rowspan=2>",
        "<thead>",
        "<br>",
        "<sup>",
        "</sup>",
    ),
    *(
        "<script>",
        "</script>",
        "<!--",
        "-->",
        "<b>",
        "<a href='",
        "<",
        ">",
        "&amp;",
        "&#x4e2d;",
        "&",
        "<dt>",
        "<title>",
    ),
    *("\n<Note>\n", "\n$$\n", "+++\na = 1\n+++\n", "data:image/png;base64,QUJD", "\f", "`", "{/*", "*/}"),
]
DATA_AND_CODE = [
    *(
        "[",
        "]",
        "}",
        "(",
        ")",
        '"a": ',
        "\nkey: ",
        "\n  key: ",
        "\n  - ",
        " # note\n",
        "&a ",
        "*a",
        "|\n",
        '""',
        "\\",
    ),
    *(
        "\ndef f():",
        "\n    x = 1",
        "\n@d",
        "\nclass A",
        "\nfunction f() {",
        "\nint f() {",
        "\nfn f() {",
        "// c\n",
    ),
    *("\n\n.. note:: ", "::\n\n  ", "\n.. _a:\n", "\n== ==\n", "\n+--+\n", "\n+==+\n", "\na,b\n", "sep=;\n"),
]
FORMAT_PIECES = [*MARKUP, *DATA_AND_CODE]


def format_texts():
    pieces = st.one_of(st.sampled_from(MARKUP), st.sampled_from(DATA_AND_CODE), st.sampled_from(PIECES))
    return st.lists(pieces, min_size=10, max_size=60).map("".join)


def values():
    """Data that JSON and YAML can hold."""
    leaves = st.one_of(st.none(), st.integers(), texts(0, 6))
    return st.recursive(
        leaves,
        lambda inner: st.lists(inner, max_size=6) | st.dictionaries(texts(0, 2), inner, max_size=6),
        max_leaves=20,
    )


def notebook(cells):
    """From pairs of a cell's type and its source. A code cell prints its source."""
    stored = []
    for kind, source in cells:
        lines = source.splitlines(keepends=True)
        outputs = {"outputs": [{"output_type": "stream", "text": lines}]} if kind == "code" else {}
        stored.append({"cell_type": kind, **outputs, "source": lines})
    return json.dumps({"cells": stored, "nbformat": 4}, indent=1)
