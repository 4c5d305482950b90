"""Texts made of the pieces that tokenizers and parsers treat specially."""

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
