"""What is left after a cut still means the same."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_text_splitters import MarkdownHeaderTextSplitter, RecursiveCharacterTextSplitter

from budget_plugins import Budget, Packer, Passage, Selector, Splitter
from tests.recount import count
from tests.texts import prose

WORDS = ["otter", "heron", "sluice", "barge", "towpath", "mooring"]
HEADS = {
    "hashes": "{marks} Topic T{n} {word}",
    "underlined": "Topic T{n} {word}\n--------",
    "wiki": "= = Topic T{n} {word} = =",
    "title": "Topic T{n} {word}",
    "question": "What of topic T{n} and the {word}?",
    "labelled": "Q: Topic T{n} and the {word}.",
    "bold": "**Is topic T{n} a {word}?**",
    "label": "**topic T{n} {word}** (since v4.0)",
}


@st.composite
def pages(draw, first=0):
    """Every sentence, row and item names the head that it belongs under."""
    style, parts, words = draw(st.sampled_from(list(HEADS))), [], st.sampled_from(WORDS)
    for n in range(first, first + draw(st.integers(2, 4))):
        parts.append(HEADS[style].format(n=n, word=draw(words), marks="#" * draw(st.integers(1, 3))))
        parts.append(f"Section S{n} begins with a {draw(words)}.")
        for k in range(10 * n, 10 * n + draw(st.integers(1, 3))):
            lines = [f"S{n} has {i} of the {draw(words)}" for i in range(draw(st.integers(1, 5)))]
            table = f"| Table H{k} | Count |\n|---|---|\n" + "\n".join(f"| {line} | R{k} |" for line in lines)
            items = f"List L{k} follows:\n\n" + "\n".join(f"- Item I{k} in {line}." for line in lines)
            parts.append(draw(st.sampled_from([" ".join(f"Part {line}." for line in lines), table, items])))
    return draw(st.sampled_from(["\n", "\r\n"])).join("\n\n".join(parts).split("\n"))


def assert_under_own_heads(text):
    for own, head in ("ST", "RH", "IL"):
        for found in re.finditer(rf"\b{own}(\d+)", text):
            above = re.split(r"\n\n---\n\n", text[: found.start()])[-1]
            assert re.findall(rf"\b{head}(\d+)", above)[-1:] in ([], [found[1]]), text


queries = st.lists(st.sampled_from([*WORDS, "T1", "S2", "R11"]), min_size=1, max_size=3).map(" ".join)


@settings(max_examples=100)
@given(pages(), queries, st.integers(5, 200), st.sampled_from(["excerpt", "truncate"]))
def test_kept_text_never_stands_under_a_head_that_is_not_its_own(page, query, limit, strategy):
    text = Selector(limit, strategy=strategy).select([page], query=query).text
    assert count(text) <= limit
    assert_under_own_heads(text)


@settings(max_examples=60)
@given(pages(), pages(first=5), queries, st.integers(20, 120))
def test_nor_under_the_heading_of_another_document(first, second, query, limit):
    headless = second[second.index("Section") :]
    selection = Selector(limit).select([first, headless], query=query)
    if any(entry.status != "kept" for entry in selection.report.entries):
        assert_under_own_heads(re.sub(r"\b[HRLI]\d+", "", selection.text))


def test_a_pinned_chunk_brings_its_heading_once_another_stands_above_it():
    page = f"## Dogs\n\nDogs travel free. {prose(1, 4)}\n\n## Horses\n\n{prose(2, 4)} A permit is needed."
    at = page.index("A permit")
    chunks = [
        Passage(page[: at + 8], source="a", start=0),
        Passage(page[at:], source="a", start=at, pinned=True),
    ]
    text = Selector(30).select(chunks, query="do dogs travel free").text
    assert re.findall("## Dogs|## Horses|permit", text) == ["## Dogs", "## Horses", "permit"]


def test_a_bold_label_heads_its_list_and_is_not_kept_without_it():
    page = (
        "**drain** (since `v4.0`)\n* Empties the lock.\n* Takes an hour.\n\n"
        f"**flood**\n* {prose(1, 1)}\n* Needs a permit.\n\n**drain and flood**"
    )
    assert Selector(30).select([page], query="drain").text.startswith("**drain** (since `v4.0`)\n* Empties")
    for limit in range(14, 40, 3):
        text = Selector(limit).select([page], query="drain permit").text
        assert not text.endswith("**")
        assert "permit" not in text or "**flood**" in text


@pytest.mark.parametrize("answer", ["**Not supported**", "**Fee: 5 EUR**"])
def test_a_bold_answer_is_no_label(answer):
    page = f"## Dogs\n\n{prose(1, 4)}\n\n## Horses\n\n{answer}\n\n## Cats\n\n{prose(2, 4)}"
    assert f"## Horses\n\n{answer}" in Selector(20).select([page], query="horses").text


def test_paragraphs_that_were_apart_stay_apart():
    joined = f"The lock opens at six. {prose(1)}\n\n{prose(2)} The weir opens at ten."
    assert (
        Selector(18).select([joined], query="opens").text
        == "The lock opens at six.\n\n[…]\n\nThe weir opens at ten."
    )


def test_a_cut_start_is_marked_under_a_header_and_in_a_list():
    page = Passage(
        f"{prose(1)} The lock opens at six.", source="locks.md", metadata={"page": 4, "page_label": "v"}
    )
    packed = Packer(Budget(50, reserve=10)).pack(query="lock", passages=[page])
    assert "[1] locks.md | page v\n[…] The lock opens at six." in packed.messages[-1]["content"]
    steps = "\n".join(f"- Turn wheel {n} to the left." for n in range(30))
    assert Selector(12).select([steps], query="wheel 17").text == "[…]\n- Turn wheel 17 to the left."


def test_the_header_of_an_excerpt_names_no_section_that_was_cut():
    page = f"## May dogs board?\n\nYes. {prose(1, 4)}\n\n## May horses board?\n\nA permit is needed."
    chunks = Splitter(structure="markdown").split(page, source="faq.md")
    assert [chunk.metadata["section"] for chunk in chunks] == ["May dogs board? | May horses board?"]

    def prompt(window):
        return (
            Packer(Budget(window, reserve=10)).pack(query="permit", passages=chunks).messages[-1]["content"]
        )

    assert "[1] faq.md | May horses board?\n## May horses board?\n\nA permit is needed." in prompt(64)
    assert "[1] faq.md | May dogs board? | May horses board?\n" in prompt(500)


def test_code_between_definitions_is_not_labelled_with_their_names():
    functions = "".join(f"def {name}():\n    return {list(range(30))}\n\n\n" for name in ("lock", "weir"))
    chunks = Splitter(structure="auto").split(f"{functions}BLOCKED_DEPTH = unlocked(4)\n", source="canal.py")
    assert [chunk.metadata["section"] for chunk in chunks] == ["lock | weir"]
    packed = Packer(Budget(70, reserve=10)).pack(query="BLOCKED_DEPTH", passages=chunks)
    assert "[1] canal.py\n[…]\nBLOCKED_DEPTH = unlocked(4)\n" in packed.messages[-1]["content"]


@pytest.mark.parametrize("title", ["Table of contents", "On this page"])
def test_a_table_of_contents_without_links_is_left_out_and_heads_no_section(title):
    entries = "".join(f"<li><a href='#{word}'>The {word} permit</a></li>" for word in WORDS)
    body = "".join(f"<h3>The {word}</h3><p>{prose(1, 4)} It needs a permit.</p>" for word in WORDS)
    page = f"<h1>Canal</h1><h2>{title}</h2><ul>{entries}</ul>{body}"
    chunks = Splitter(chunk_size=100, structure="auto", clean=True).split(page, source="canal.html")
    assert chunks[-1].metadata["section"] == "Canal > The mooring"
    text = Selector(80).select(chunks, query="otter permit").text
    assert "It needs a permit." in text and "- The" not in text and title not in text


def test_the_contents_of_a_box_are_no_table_of_contents():
    page = f"## Contents\n\n- One kettle\n- Two filters\n\n## Care\n\n{prose(1, 20)}"
    assert "- Two filters" in Selector(20).select([page], query="filters").text


@pytest.mark.parametrize("strategy", ["excerpt", "truncate"])
@pytest.mark.parametrize(
    "exception",
    [
        "However, not after dark.",
        "Do not try it if there is ice.",
        "Unless a red flag flies.",
        "This does not hold in May.",
    ],
)
def test_an_exception_stays_with_its_sentence(exception, strategy):
    rule, found = "Barges may pass the sluice.", 0
    for limit in range(8, 70, 3):
        page = f"{prose(1, 2)} {rule} {exception} {prose(2)} A sluice is a gate."
        text = Selector(limit, strategy=strategy).select([page], query="may barges pass the sluice").text
        found += f"{rule} {exception}" in text
        assert rule not in text or f"{rule} {exception}" in text or text == f"{rule} […]"
    assert found


@pytest.mark.parametrize(
    "line",
    [
        "grep 'Done. Next' log{n} | tail -n {n}",
        "select a{n} from t where note = 'Done. Next'",
        "put(k{n}, 'A. B')",
    ],
)
def test_code_from_the_middle_of_a_fence_is_cut_between_lines(line):
    lines = [line.format(n=n) for n in range(100, 130)]
    for tail in ("", "\n```\n\nThat is all."):
        text = Selector(45).select([Passage("\n".join(lines) + tail, source="a.md")], query="117").text
        assert lines[17] in text
        assert set(text.splitlines()) <= {*lines, "[…]", "```", ""}


def test_lines_of_code_keep_their_function_and_their_fence_is_closed():
    functions = [
        f"def {name}():\n" + "\n".join(f"    {name}_gate({n})" for n in range(40))
        for name in ("shut", "lift")
    ]
    page = "```python\n" + "\n\n".join(functions) + "\n```\n\nGate 31 is stiff."
    text = Selector(60).select([page], query="gate 31").text
    assert text.count("```") == 2
    for call in re.finditer(r"(\w+)_gate", text):
        assert re.findall(r"def (\w+)", text[: call.start()])[-1] == call[1]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("limit", [65, 100, 200])
def test_json_is_cut_between_records(indent, limit):
    records = [{"lock": n, "note": "Shut. Call first.", "keeper": {"name": f"K{n}"}} for n in range(100, 300)]
    text = Selector(limit).select([json.dumps({"locks": records}, indent=indent)], query="lock 217").text
    kept = json.loads(re.sub(r",\s*\]", "]", text.replace("[…]", "")))["locks"]
    assert records[117] in kept
    assert all(record in records for record in kept)


@pytest.mark.parametrize("entry", ["- [{}](#part)", "{} . . . . . . 12", "1. [{}](../guide/part.md)"])
def test_contents_and_a_heading_with_no_body_are_left_out(entry):
    contents = "\n".join(entry.format(title) for title in ("Mooring fees", "Paying mooring fees"))
    given = [contents, f"{prose(1, 2)}\n\n## Mooring fees", f"Mooring costs four pounds. {prose(2, 30)}"]
    selection = Selector(80).select(given, query="mooring fees")
    assert "four pounds" in selection.text and "fees" not in selection.text
    assert selection.report.entries[0].cause == "empty"


def test_a_stub_of_many_pages_is_kept_once_or_where_the_query_names_the_page():
    given = [
        Passage(f"{prose(n, 4)}\n\n### Moorings\n\nSee moorings.", source=f"{word}.md", header=f"[{word}]\n")
        for n, word in enumerate(WORDS[:5])
    ]
    assert Selector(60).select(given, query="moorings").text.count("See moorings.") == 1
    text = Selector(40).select(given, query="moorings of the barge and the heron").text
    assert re.findall(r"\[(\w+)\]\n[^#]*### Moorings", text) == ["heron", "barge"]


def test_lines_that_overlapping_chunks_repeat_are_kept_once():
    page = "\n".join(f"gate_{n} = open({n})" for n in range(100, 160))
    chunks = RecursiveCharacterTextSplitter(chunk_size=200, chunk_overlap=80).split_text(page)
    selection = Selector(150).select(chunks[::-1], query="gate 121 122 123")
    lines = [line for line in selection.text.splitlines() if "gate" in line]
    assert len(lines) == len(set(lines)) > 10
    for entry, chunk in zip(selection.report.entries, chunks[::-1], strict=True):
        assert all(chunk[start:end] in selection.text for start, end in entry.ranges)


def test_a_chunk_that_was_cleaned_of_markup_keeps_its_words_and_its_spans():
    page = "".join(f"<p>Lock <b>{n}</b> lifts boats &amp; barges.</p>" for n in range(100, 160))
    chunks = Splitter(80, 30, structure="auto", clean=True).split(page, source="locks.html")
    passages = Selector(40).select(chunks, query="lock 131").passages
    assert sum(passage.text.count("Lock 131 lifts boats & barges.") for passage in passages) == 1
    assert all(page[a:b] == p.text[at : at + b - a] for p in passages for a, b, at in p.spans)


def test_a_log_is_cut_between_lines():
    lines = [f"2031-04-02 10:00:{n} Gate {n} shut. Next up." for n in range(10, 60)]
    kept = Selector(60).select(["\n".join(lines)], query="gate 33").text.splitlines()
    assert lines[23] in kept and set(kept) <= {*lines, "[…]"}


def test_a_short_answer_that_one_document_repeats_is_kept_once():
    page = "\n\n".join(f"Is the weir open?\n\nYes.\n\nNotes\n\n{prose(n, 3)}" for n in range(3))
    assert Selector(60).select([page], query="weir").text.count("Yes.") == 1


@pytest.mark.parametrize(
    ("source", "clean", "section"),
    [
        ("a.html", True, "<h2>{}</h2><p>{}</p>"),
        ("a.html", True, "<h2>2. {}: the rules</h2><pre># a comment\nrun it</pre><p>{}</p>"),
        ("a.html", True, "<dl><dt>--{}</dt><dd><p>{}</p></dd></dl>"),
        ("a.html", False, "<dl><dt>--{}</dt><dd><p>{}</p></dd></dl>"),
        ("a.rst", False, "``{}``\n  {}\n\n"),
        ("a.rst", False, ".. function:: {}(tank)\n\n   {}\n\n"),
    ],
)
def test_headings_terms_and_directives_of_other_formats_head_their_text(source, clean, section):
    bodies = {"t1": f"S1 has an otter. {prose(1, 6)}", "t2": f"{prose(2, 6)} S2 has a heron."}
    text = "".join(section.format(*pair) for pair in bodies.items())
    chunks = Splitter(structure="auto", clean=clean).split(text, source=source)
    kept = Selector(max_tokens=count(text) // 2).select(chunks, query="otter heron").text
    assert re.findall(r"\b[tS][12]\b", kept) == ["t1", "S1", "t2", "S2"]


@pytest.mark.parametrize(
    ("source", "box"),
    [
        ("a.md", "> [!WARNING]\n> {}"),
        ("a.md", ":::caution\n{}\n:::"),
        ("a.md", "!!! warning\n    {}"),
        ("a.rst", ".. warning::\n\n   {}"),
    ],
)
def test_a_warning_box_stays_with_the_sentence_before_it(source, box):
    text = f"{prose(1, 4)} Horses need a permit.\n\n{box.format('Stay ashore in rain.')}\n\n{prose(2, 4)}"
    kept = Selector(max_tokens=25).select([Passage(text, source=source)], query="horses permit").text
    assert "permit" in kept
    assert "Stay ashore in rain." in kept


def test_a_value_in_a_piece_of_json_keeps_the_first_member_of_its_record():
    records = [{"name": f"valve{n}", "note": prose(n, 4), "price": 100 + n} for n in range(20)]
    chunks = Splitter(512, structure="json").split(json.dumps(records, indent=1), source="a.json")
    kept = Selector(max_tokens=60).select(chunks, query="price of valve7").text
    shown = re.findall(r"\{([^{}]*)\}", kept)
    assert any("107" in record for record in shown)
    for record in shown:
        (number,) = re.findall(r"valve(\d+)", record)
        assert re.findall(r'"price": (\d+)', record) in ([], [str(100 + int(number))])


def test_the_surroundings_of_a_cleaned_hit_are_cleaned_too():
    page = "".join(
        f'<p class="text">Valve <b>{n}</b> closes &amp; opens again later.</p>\n' for n in range(12)
    )
    hit = Splitter(24, structure="html", clean=True).split(page, source="a.html")[2]
    selector = Selector(max_tokens=200, k=1, widen="neighbors", docstore={hit.document_id: page})
    (wide,) = selector.select([hit], query="valve").passages
    assert (wide.text.count(hit.text), "<" in wide.text) == (1, False)
    assert len(wide.text) > len(hit.text)
    assert all(page[start:end] == wide.text[at : at + end - start] for start, end, at in wide.spans)


def test_a_term_heads_nothing_after_its_list():
    page = f"<dl><dt>--force</dt><dd>{prose(1, 4)}</dd></dl><p>{prose(2, 4)} The cache is deleted.</p>"
    kept = Selector(max_tokens=30).select([Passage(page, source="a.html")], query="cache deleted").text
    assert ("cache" in kept, "--force" in kept) == (True, False)


def test_a_nested_item_keeps_its_indentation_and_a_bold_remark_heads_nothing():
    items = "".join(f"  * `o{n}` is set. {prose(n, 2)}\n    **Deprecated.**\n" for n in range(6))
    text = f"* `options`\n{items}  * `wait` is the timeout.\n"
    kept = Selector(max_tokens=20).select([Passage(text)], query="timeout").text
    assert kept == "* `options`\n[…]\n  * `wait` is the timeout."


def test_the_rest_of_a_table_of_contents_is_not_kept():
    contents = Passage("- otter feed\n- otter holt\n" * 9, metadata={"section": "Zoo > Table of contents"})
    kept = Selector(max_tokens=30).select([contents, f"An otter swims. {prose(1, 9)}"], query="otter").text
    assert ("swims" in kept, "holt" in kept) == (True, False)


def test_the_headings_of_langchains_header_splitter_are_scored_and_shown():
    products = {2: "Kettle", 5: "Toaster"}.items()
    text = "".join(
        f"# {name}\n\n## Warranty\n\nIt lasts {n} years. {prose(1, 3)}\n\n" for n, name in products
    )
    chunks = MarkdownHeaderTextSplitter([("#", "Header 1"), ("##", "Header 2")]).split_text(text)
    packed = Packer(Budget(60, reserve=0)).pack(
        query="How many years does the toaster last?", passages=chunks
    )
    assert "Toaster > Warranty\nIt lasts 5 years." in packed.messages[-1]["content"]
