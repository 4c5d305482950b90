"""The examples in the README and the docs run, and their links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest
from llama_index.core.instrumentation import get_dispatcher

from budget_plugins.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def read(page):
    return page.read_text(encoding="utf-8")


@each_page
@pytest.mark.filterwarnings("ignore::pydantic.PydanticDeprecationWarning")  # from LlamaIndex's agents
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(get_dispatcher(), "event_handlers", [])
    namespace = {"__name__": "example"}
    for block in re.finditer(r"^```python(.*)\n((?s:.*?))^```$", read(page), re.MULTILINE):
        code = compile("\n" * read(page).count("\n", 0, block.start(2)) + block[2], str(page), "exec")
        if not block[1]:  # a title says what more it needs
            exec(code, namespace)


@each_page
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`[^`\]\n]*\]\([^`\n]*`", "", read(page))
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", read(path), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in read(PAGES[0])] == []


def test_the_readmes_first_command_packs_a_prompt(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    assert main(shlex.split(re.search(r"bin/budget-plugins (.*)", read(PAGES[0]))[1])) == 0
    assert "[1] " in capsys.readouterr().out


def test_ci_runs_the_readmes_test_command():
    assert re.search(r"^python3 .*pytest.*", read(PAGES[0]), re.MULTILINE)[0] in read(ROOT / ".ci/run")
