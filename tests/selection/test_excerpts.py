import pytest

from budget_plugins import Passage, Selector
from tests.recount import count
from tests.texts import NEEDLE, QUESTION, corpus, passages, prose

TABLE = "| Port | Berths |\n|---|---|\n" + "\n".join(f"| Harbour{i} | {i * 7} |" for i in range(60))
FUNCTIONS = [
    f"def {name}(rows):\n    total = 0\n    for row in rows:\n        total += row.size * {i}\n\n"
    "    return total"
    for i, name in enumerate(
        ["sum_sizes", "loadUserProfile", "count_berths", "parse_http_header", "flush_queue"]
    )
]


def excerpt(texts, query, limit):
    return Selector(limit).select(texts, query=query).text


def test_evidence_deep_in_the_ranking_reaches_a_small_budget():
    given = passages(corpus())
    assert NEEDLE in excerpt(given, QUESTION, 60)
    assert NEEDLE not in Selector(1000, strategy="truncate").select(given, query=QUESTION).text


def test_gaps_are_marked_and_the_source_order_is_kept():
    text = f"The first zeppelin hangar was red. {prose(1, 30)} {NEEDLE}"
    (passage,) = Selector(45).select([Passage(text, start=0)], query=QUESTION).passages
    assert passage.text.startswith("The first zeppelin hangar was red.")
    assert passage.text.endswith(NEEDLE)
    assert passage.text.count("[…]") == len(passage.spans) - 1 > 0


def test_a_sentence_keeps_the_one_that_it_leans_on():
    pair = "Quimby lies far up the coast beyond the marshes. It opened a zeppelin hangar."
    assert pair in excerpt([f"{prose(1)} {pair} Hangars open often. {prose(2)}"], QUESTION, 24)


@pytest.mark.parametrize(
    ("filler", "needle", "query"),
    [
        ("今天第{}号的天气很好。", "飞艇机库于1931年启用。", "飞艇机库是什么时候启用的？"),
        ("今日は{}番目の晴れた日です。", "飛行船の格納庫は1931年に開いた。", "格納庫はいつ開きましたか"),
        ("วันนี้อากาศดีมาก{}ครั้ง ", "โรงเก็บเรือเหาะเปิดเมื่อนานมาแล้ว ", "โรงเก็บเรือเหาะเปิดเมื่อไร"),
        (
            "Погода была хорошей {} дней. ",
            "Ангары для дирижаблей открыли давно. ",
            "Когда открыт ангар дирижабля?",
        ),
        ("आज मौसम {} बार अच्छा रहा। ", "विमानशाला बहुत पहले खुली थी। ", "विमानशाला कब खुली?"),
        ("كان الطقس جميلا {} مرة. ", "افتتحت الحظيرة للمناطيد قديما. ", "متى افتتحت حظيرة المناطيد؟"),
        ("Il a plu {} jours ici. ", "Le de\u0301po\u0302t date de 1931. ", "Dépôt ?"),
        ("Das Wetter war {} Tage gut. ", "Die Luftschiffhalle steht in Quimby. ", "Wo steht die Halle?"),
    ],
)
def test_any_script_is_searched(filler, needle, query):
    sentences = [filler.format(i) for i in range(100, 160)]
    sentences.insert(40, needle)
    assert needle.strip() in excerpt(["".join(sentences[i : i + 12]) for i in range(0, 61, 12)], query, 90)


def test_with_no_shared_words_the_retrievers_order_decides():
    given = passages(corpus())
    expected = Selector(300, strategy="truncate").select(given).text
    assert excerpt(given, "飞艇机库是什么时候启用的？", 300) == expected


def test_a_higher_priority_wins_outright():
    selection = Selector(60).select([NEEDLE, "Hangar.", Passage(prose(1), priority=1)], query=QUESTION)
    assert [entry.status for entry in selection.report.entries] == ["dropped", "dropped", "shortened"]


def test_a_heading_or_question_keeps_its_answer():
    pair = "## When did the zeppelin hangar open?\n\nIn the spring of 1931."
    assert excerpt([f"Hangars open.\n\n{prose(1)}\n\n{pair}\n\n## Other\n\n{prose(2)}"], QUESTION, 22) == pair


def test_a_number_is_not_found_inside_another():
    rooms = [f"Room {number} stores the barley and the timber." for number in (4170, 1417, 4171, 417, 9417)]
    assert excerpt([" ".join(rooms)], "What is in room 417?", 14) == rooms[3]


def test_table_rows_keep_their_header():
    lines = excerpt([f"{prose(1)}\n\n{TABLE}\n\n{prose(2)}"], "berths of Harbour41", 50).splitlines()
    rows = [line for line in lines if "|" in line]
    assert rows[:2] == ["| Port | Berths |", "|---|---|"]
    assert "| Harbour41 | 287 |" in rows
    assert set(rows) <= set(TABLE.splitlines())


@pytest.mark.parametrize(("query", "wanted"), [("load the user profile", 1), ("HTTP header parsing", 3)])
def test_code_is_found_by_the_words_of_its_names_and_stays_whole(query, wanted):
    assert excerpt(["\n\n\n".join(FUNCTIONS)], query, 52) == FUNCTIONS[wanted]


def test_a_block_too_long_for_the_budget_is_cut_between_lines():
    code = "def setup():\n" + "\n".join(f"    register(port_{i}, retries={i}, wait=1.5)" for i in range(80))
    lines = excerpt([code], "port 55", 60).splitlines()
    assert "    register(port_55, retries=55, wait=1.5)" in lines
    assert set(lines) <= {*code.splitlines(), "[…]"}


def test_a_sentence_that_overlaps_without_offsets_is_paid_for_once():
    assert excerpt([f"{prose(1)} {NEEDLE}", f"{NEEDLE} {prose(2)}"], QUESTION, 80).count(NEEDLE) == 1


def test_a_row_that_recurs_in_another_table_is_no_duplicate():
    row = "zeppelin hangars open to visitors | 12 | 14 | 19"
    tables = [f"Figures for {year}:\n{row}\n\n{prose(year)}" for year in (1931, 1932)]
    assert excerpt(tables, QUESTION, 80).count(row) == 2


def test_a_large_budget_is_filled():
    assert 19_600 < count(excerpt(passages(corpus(400)), QUESTION, 20_000)) <= 20_000


def test_hops_share_one_budget_and_pay_for_nothing_twice():
    selector, texts = Selector(300), corpus()
    ferry = "The ferry to Quimby leaves at dawn."
    first = selector.select(texts.values(), query=QUESTION, hops_left=2)
    second = selector.select([*texts.values(), ferry], query="zeppelin ferry to Quimby", previous=first)
    assert first.tokens <= 150 < count(second.text) <= 300
    assert second.passages[: len(first.passages)] == first.passages
    assert (second.text.count(NEEDLE), second.text.count(ferry)) == (1, 1)
