import csv
import io
import json

import pytest

from budget_plugins import BudgetWarning, InvalidInputError
from budget_plugins.evaluation import Dataset, Question, load_dataset

TEXT = "Café notes\n\nThe ferry costs €4; bikes, too.\nIt leaves at six.\n"
QUOTES = {
    "What’s the fare, and for whom?": "The ferry costs €4; bikes, too.",
    "When?": "too.\nIt leaves at six.",
}
EXPECTED = Dataset({"notes": TEXT}, [Question(query, [quote]) for query, quote in QUOTES.items()])
HEADER = ["question", "references", "corpus_id"]


def rows(text=TEXT, corpus="notes", keys=("content", "start_index", "end_index"), spell=json.dumps):
    for query, quote in QUOTES.items():
        quote = quote.replace("\n", "\r\n") if "\r" in text else quote
        reference = {
            "content": quote,
            "start_index": text.find(quote),
            "end_index": text.find(quote) + len(quote),
        }
        yield [query, spell([{key: reference[key] for key in keys}]), corpus]


def table(lines=None, **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n"} | dialect).writerows(lines or [HEADER, *rows()])
    return out.getvalue()


@pytest.fixture
def load(tmp_path):
    def load(questions=None, text=TEXT, encoding="utf-8", name="notes.md", table_name="questions_df.csv"):
        (tmp_path / "corpora").mkdir(exist_ok=True)
        (tmp_path / "corpora" / name).write_bytes(text.encode(encoding))
        (tmp_path / table_name).write_bytes((table() if questions is None else questions).encode(encoding))
        return load_dataset(tmp_path)

    return load


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_files_saved_again_give_the_same_dataset(load, encoding, newline):
    assert load(table(lineterminator=newline), TEXT.replace("\n", newline), encoding) == EXPECTED


@pytest.mark.parametrize(
    "questions",
    [
        *(table(delimiter=separator) for separator in ";\t|"),
        table(quoting=csv.QUOTE_ALL),
        "sep=;\n" + table(delimiter=";"),
        'Questions, "draft" 2\n\n' + table(),
        table([[" Question", "REFERENCES ", "Corpus ID"], *rows()]),
        table([[], HEADER, ["", "", ""], *rows(), [], [" "]]),
        table([["", *reversed(HEADER), "notes"], *([i, *reversed(row)] for i, row in enumerate(rows()))]),
        table([HEADER, *rows(spell=repr)]),
        table([HEADER, *rows(keys=["content"])]),
        table([HEADER, *rows(keys=["start_index", "end_index"])]),
        *(table([HEADER, *rows(corpus=name)]) for name in ("NOTES", "notes.md", r"C:\data\notes.md")),
    ],
)
def test_tables_as_people_write_them_give_the_same_dataset(load, questions):
    assert load(questions) == EXPECTED


def test_upper_case_extensions_and_odd_names(load):
    questions = table([HEADER, *rows(corpus="Café [v1.2]")])
    dataset = load(questions, name="Cafe\u0301 [v1.2].MD", table_name="My questions (1).CSV")
    assert list(dataset.corpora.values()) == [TEXT]
    assert [q.evidence for q in dataset.questions] == [q.evidence for q in EXPECTED.questions]


@pytest.mark.parametrize("saved", [TEXT, TEXT.replace("\n", "\r\n")])
def test_offsets_taken_with_crlf_keep_their_text(load, saved):
    original = TEXT.replace("\n", "\r\n")
    dataset = load(table([HEADER, *rows(original)]), saved)
    assert dataset.corpora == {"notes": original}
    assert original[slice(*dataset.questions[1].evidence[0])] == "too.\r\nIt leaves at six."


def test_offsets_that_count_a_byte_order_mark(load):
    assert load(table([HEADER, *rows("\ufeff" + TEXT)]), "\ufeff" + TEXT) == EXPECTED


def test_an_answer_column_is_read(load):
    dataset = load(
        table([[*HEADER, "Answer"], *([*row, a] for row, a in zip(rows(), ["€4", ""], strict=True))])
    )
    assert [question.answer for question in dataset.questions] == ["€4", None]


def test_other_texts_are_searched_too_and_what_is_not_text_is_skipped_by_name(load, tmp_path):
    folder = tmp_path / "corpora"
    folder.mkdir()
    (folder / "other.txt").write_text("No question is about this.")
    (folder / "scan.pdf").write_bytes(b"%PDF-1.7")
    (folder / "loop").symlink_to("loop")
    with pytest.warns(BudgetWarning) as caught:
        assert list(load().corpora) == ["notes", "other"]
    assert ["loop" in str(caught[0].message), "scan.pdf" in str(caught[1].message)] == [True, True]


@pytest.mark.parametrize(
    ("questions", "text", "message"),
    [
        (table(), "Edited. " + TEXT, r"line 2: characters 12 to 43 of notes\.md"),
        (table([HEADER, *rows(keys=["start_index", "end_index"])]), TEXT.replace("\n", "\r\n"), "CRLF"),
        (table([HEADER, *rows(corpus="absent")]), TEXT, "line 2: the corpus 'absent' is not in"),
        (table([HEADER, *rows(keys=["start_index"])]), TEXT, "line 2: the references"),
        (table([HEADER, *rows(), ["Total: 2"]]), TEXT, "line 4 has no references"),
        (table([HEADER]) + "Who, me?,[],notes\n", TEXT, "line 2 has more cells"),
        (table([HEADER, ["Who?", "[]", "notes"]]), TEXT, "line 2: the question has no evidence"),
        (table([["query", *HEADER[1:]], *rows()]), TEXT, "no column question"),
        (table([[*HEADER, "Question"], *rows()]), TEXT, "two columns named question"),
        (table([HEADER]), TEXT, "no questions"),
        ("", TEXT, "no column"),
        (table(), "%PDF-1.7", "not a text file"),
    ],
)
def test_an_ambiguous_or_broken_file_names_its_cause(load, questions, text, message):
    with pytest.raises(InvalidInputError, match=message):
        load(questions, text)


def test_paths_that_lead_nowhere_are_named(tmp_path):
    with pytest.raises(InvalidInputError, match=r"no \.csv or \.tsv file"):
        load_dataset(tmp_path)
    (tmp_path / "q.csv").write_text(table(), "utf-8")
    with pytest.raises(InvalidInputError, match="pass corpora="):
        load_dataset(tmp_path)
    (tmp_path / "notes.md").write_text(TEXT, "utf-8")
    assert load_dataset(tmp_path / "q.csv", corpora=tmp_path) == EXPECTED
