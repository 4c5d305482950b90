from budget_plugins import Splitter
from budget_plugins.citations import AnthropicSelector, resolve, verify_quote
from budget_plugins.evaluation import audit

PAGE = '<p class="lead">The <b>caf&eacute; kiln</b> is <a href="/firing/today.html">hot</a>. Keep away.</p>'


def cleaned():
    return Splitter(structure="auto", clean=True).split(PAGE, source="a.html")


def test_a_quotation_across_tags_resolves_to_the_pages_own_characters():
    citation = verify_quote("café kiln is hot", cleaned())
    assert [PAGE[start:end] for start, end, _ in citation.spans] == ["caf", " kiln", " is ", "hot"]
    assert resolve("It is hot [1].", cleaned())[0].spans == cleaned()[0].spans


def test_tags_do_not_part_citable_sentences():
    (block,) = AnthropicSelector(500, block_type="content").select(cleaned(), query="kiln").blocks
    assert [unit["text"] for unit in block["source"]["content"]] == ["The café kiln is hot. ", "Keep away."]


def test_an_audit_flags_markup_until_it_is_cleaned():
    check = audit([PAGE]).checks["markup"]
    assert (check.passed, check.offenders, "clean=True" in check.detail) == (False, (0,), True)
    assert audit(cleaned(), documents={"a.html": PAGE})
