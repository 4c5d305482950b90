import pytest

from budget_plugins import Splitter
from tests.splitting.promises import assert_sound
from tests.splitting.samples import API, FAQ


def labelled(text, structure, size=512):
    chunks = Splitter(size, structure=structure).split(text)
    assert_sound(text, chunks, size)
    return [(chunk.metadata.get("question" if structure == "faq" else "endpoint"), chunk) for chunk in chunks]


def test_each_question_is_one_chunk_with_its_answer():
    found = dict(labelled(FAQ, "faq"))
    assert list(found) == ["How do I pay?", "Can I get a refund?", "Where are you?", "How long does it take?"]
    assert found["How do I pay?"].text == "# Help\n\n## Billing\n\nQ: How do I pay?\nA: By card."
    assert found["Where are you?"].metadata["section"] == "Help > Billing"
    assert found["How long does it take?"].text.endswith("#### Abroad\n\nA week.")


@pytest.mark.parametrize(
    "pair",
    [
        "Q: {}\nA: Yes.",
        "**Q:** {}\n**A:** Yes.",
        "**Q: {}**\n\nYes.",
        "Question 2: {}\nAnswer: Yes.",
        "Q1. {} A: Yes.",
        "**{}** Yes.",
        "1. **{}**\n   Yes.",
        "### {}\nYes.",
        "## Q: {}\nYes.",
        "问：{}\n答：是。",
    ],
)
@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")])
def test_questions_are_found_in_each_style(pair, mark, newline):
    questions = ["Is it safe?", "Is it free?"]
    text = mark + "\n\n".join(map(pair.format, questions)).replace("\n", newline)
    assert [question for question, _ in labelled(text, "faq")] == questions


def test_a_long_answer_repeats_its_question():
    first, *rest = (
        chunk for question, chunk in labelled(FAQ, "faq", 64) if question == "Can I get a refund?"
    )
    assert rest and not first.header
    assert all(chunk.render().startswith("Q: Can I get a\nrefund?\nThe receipt") for chunk in rest)


def test_a_question_in_code_is_not_one():
    assert [question for question, _ in labelled("Q: How?\nA: So:\n\n```\nQ: Not me?\n```", "faq")] == [
        "How?"
    ]


def test_a_category_under_a_title_that_asks_goes_with_its_first_question():
    _, (_, chunk) = labelled("# Need help?\n\nRead on.\n\n## Billing\n\n### Is it free?\n\nYes.", "faq")
    assert chunk.text.startswith("## Billing")


def test_each_endpoint_is_one_chunk():
    found = dict(labelled(API, "api_reference"))
    assert list(found) == [
        None,
        "GET /users",
        "POST /users/{id}",
        "DELETE /users/{id}",
        "GET /orders",
        "POST /orders",
        "client.get(url, timeout=3) -> Response",
    ]
    assert found["GET /users"].text.endswith("| limit | int |")
    assert found["POST /orders"].text == "POST /orders\nPlaces one."


def test_a_long_endpoint_repeats_its_name():
    _, *rest = (chunk for name, chunk in labelled(API, "api_reference", 64) if name == "POST /users/{id}")
    assert rest and all(chunk.header == "POST /users/{id}\n" for chunk in rest)


@pytest.mark.parametrize(
    ("text", "endpoints"),
    [
        ("## GET /users/{id}\n\nTry it:\n\nGET /users/7?full=1", ["GET /users/{id}"]),
        ("## GET /users/{id}\nOne.\n## Example\n```\nGET /users/7\n```", ["GET /users/{id}"]),
        ("GET /users/{id}\nOne.\n\nGET /users/me\nYou.", ["GET /users/{id}", "GET /users/me"]),
        ("# API\n```\nGET /ping\n```\n## List\n```\nGET /users\n```", ["GET /ping", "GET /users"]),
        ("**GET** `/a`\n\nOne.\n\n### Response\n\nTwo.", ["GET /a"]),
        (
            "## __init__(self, *args)\nMakes.\n## class Pump(base)\nIs.",
            ["__init__(self, *args)", "class Pump(base)"],
        ),
        ("## Error(s)\nSome.\n## Login (OAuth)\nUse GET /login for it.", [None, None]),
    ],
)
def test_examples_and_prose_are_not_endpoints(text, endpoints):
    assert [name for name, _ in labelled(text, "api_reference")] == endpoints
