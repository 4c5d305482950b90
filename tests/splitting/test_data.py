import csv
import io
import json

import pytest
import yaml

from budget_plugins import Block, InvalidInputError, Splitter
from budget_plugins.llama_index import BudgetNodeParser
from tests.splitting.promises import assert_sound

RECORDS = [{"id": n, "name": f"Pier é {n}", "tags": ["wet", "north"], "note": "a, b}"} for n in range(40)]
OPERATIONS = {
    f"/kilns/{n}": {"parameters": [], "get": {"summary": f"Read {n}."}, "put": {"summary": f"Set {n}. " * 40}}
    for n in range(3)
}
SPELLINGS = {
    "a.json": lambda value: json.dumps(value, indent=2, ensure_ascii=False),
    "min.JSON": lambda value: "\ufeff" + json.dumps(value, separators=(",", ":")),
    "tsconfig.json": lambda value: "// a /* remark\n" + json.dumps(value, indent=1)[:-2] + ", /* b */\n}",
    "a.yml": lambda value: (
        "\ufeff" + yaml.dump(value, allow_unicode=True, sort_keys=False).replace("\n", "\r\n")
    ),
}


def split(text, source, size=96, **options):
    chunks = Splitter(size, **{"structure": "auto", **options}).split(text, source=source)
    assert_sound(text, chunks, size)
    return chunks


@pytest.mark.parametrize("source", SPELLINGS)
def test_records_stay_whole_under_their_key_path(source):
    chunks = split(SPELLINGS[source]({"port": {"piers": RECORDS}}), source)
    assert all(
        chunk.text.count("Pier") == chunk.text.count("a, b}") == chunk.text.count("id") for chunk in chunks
    )
    assert {chunk.metadata["section"] for chunk in chunks} == {"port > piers"}


@pytest.mark.parametrize("broken", ["", '{"id": \n'])
def test_json_lines_are_cut_between_lines(broken):
    lines = [json.dumps(record) for record in RECORDS]
    chunks = split("\n".join(lines) + "\n" + broken, "a.ndjson")
    assert all(any(line in chunk.text for chunk in chunks) for line in lines)


@pytest.mark.parametrize("structure", ["auto", "api_reference"])
@pytest.mark.parametrize("source", SPELLINGS)
def test_each_openapi_operation_is_a_unit(source, structure):
    text = SPELLINGS[source]({"paths": OPERATIONS, "info": {"title": "Kilns"}, "openapi": "3.1.0"})
    chunks = split(text, source, structure=structure)
    for n in range(3):
        for words, endpoint in ((f"Read {n}", f"GET /kilns/{n}"), (f"Set {n}", f"PUT /kilns/{n}")):
            own = [chunk for chunk in chunks if words in chunk.text]
            assert {(c.metadata["endpoint"], c.header) for c in own} == {(endpoint, endpoint + "\n")}
    assert "endpoint" not in chunks[-1].metadata


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("preamble", ["", "\ufeff", "# exported\r\n", "Loads in May\r\n\r\n"])
def test_rows_stay_whole_under_their_head(separator, preamble):
    def written(values):
        csv.writer(out := io.StringIO(), delimiter=separator).writerow(values)
        return out.getvalue().rstrip()

    head = written(["id", "place", "2024"])
    rows = [written([n, f'Pier "{n}";\nnorth, wet', f"{n},5"]) for n in range(40)]
    chunks = split(preamble + "\r\n".join([head, *rows]), "a.csv", 64)
    assert all(chunk.render().count(head) == 1 for chunk in chunks)
    assert all(any(row in chunk.text for chunk in chunks) for row in rows)


@pytest.mark.parametrize("head", ["place,load,time\n,kg,h\n", "place,May,\nname,load,time\n"])
def test_a_head_of_two_rows_under_a_padded_title(head):
    chunks = split("Loads,,\n,,\n" + head + "Pier,5,2\n" * 60, "a.csv", 64)
    assert {chunk.header for chunk in chunks[1:]} == {head}


@pytest.mark.parametrize("text", ["7, clay, 5\n" * 60, "item: clay\nnote: " + "Dry it. " * 60])
def test_rows_that_a_loader_has_rewritten_get_no_false_head(text):
    assert {chunk.header for chunk in split(text, "a.csv", 64)} == {""}


@pytest.mark.parametrize("source", ["a.json", "a.html", "a.csv", "https://example.org/a.php"])
def test_a_file_that_a_loader_has_made_into_prose_is_cut_as_prose(source):
    text = "note: " + "Dry the clay, and\nwait a day. " * 40
    assert split(text, source) == split(text, source, structure="text")


@pytest.mark.parametrize("source", ["a.json", "a.yaml", "a.py", "a.js", "a.html", "a.ipynb"])
def test_deep_nesting_is_cut_as_text(source):
    assert split("[" * 3000 + "<i>" + "]" * 3000, source, 512)


@pytest.mark.parametrize(
    "fields",
    [
        {"source": "https://example.org/piers.json?page=2#top"},
        {"metadata": {"file_type": "application/vnd.api+json"}},
        {"source": "https://example.rs", "metadata": {"content_type": "application/json; charset=utf-8"}},
        {"source": "upload-7", "metadata": {"file_name": "Piers.JSON"}},
    ],
)
def test_auto_reads_the_loaders_file_type(fields):
    assert Splitter(structure="auto").split('{"piers": 1}', **fields)[0].metadata["section"] == "piers"


def scenes(text):
    start = 0
    for scene in text.split("***"):
        yield Block("record", start, start + len(scene), title=scene.split()[0])
        start += len(scene) + 3


def test_a_structure_of_ones_own():
    text = "***".join(f"Scene{n} " + "They talk. " * 15 for n in range(4))
    chunks = split(text, None, 64, structure=scenes)
    assert [chunk.metadata["section"] for chunk in chunks] == [f"Scene{n}" for n in range(4)]
    with pytest.raises(InvalidInputError, match="lie in the text"):
        Splitter(structure=lambda text: [Block("record", 0, 99)]).split("Short.")
    with pytest.raises(InvalidInputError, match="level='h2'"):
        Splitter(structure=lambda text: [Block("heading", 0, 5, "Short", "h2")]).split("Short.")


def test_a_stored_parser_asks_for_its_structure_again():
    stored = json.loads(BudgetNodeParser(structure=scenes).to_json())
    with pytest.raises(InvalidInputError, match="structure="):
        BudgetNodeParser.from_dict(stored)
    assert BudgetNodeParser.from_dict(stored, structure=scenes).structure is scenes
    assert BudgetNodeParser.from_dict(BudgetNodeParser(clean=True).to_dict()).clean


@pytest.mark.parametrize(
    ("above", "head"),
    [
        ("Account:,12345\nPeriod:,May\n\n", "day,payee,amount\n"),
        ("Sales,2024,\n,,\n", "day,payee,amount\n"),
        ("# Written by hand, in May, 2024\n", "day,payee,amount\n"),
        ("# unit,none,EUR\n", "day,payee,amount\n"),
        ("# Sales\n", "# day,payee,amount\n"),
        ("", "# of days,payee,amount\n"),
    ],
)
def test_the_head_is_told_from_the_titles_and_comments_above_it(above, head):
    chunks = split(above + head + "3,Pier,5.5\n" * 60, "a.csv", 64)
    assert {chunk.header for chunk in chunks[1:]} == {head}


def test_a_row_of_words_after_a_gap_is_no_head():
    chunks = split("name,city,age\nAnn,Oslo,31\n,,\nCid,Bern,NA\n" + "Bo,Rome,7\n" * 60, "a.csv", 64)
    assert {chunk.header for chunk in chunks[1:]} == {"name,city,age\n"}
