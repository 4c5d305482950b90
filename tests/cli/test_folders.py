import json
import os
import sys

import pytest

from budget_plugins.cli import main
from budget_plugins.cli.terminal import show_json

FILES = {
    ".git/info/exclude": "private.md\n",
    ".gitignore": "build/\n*.gen.py\n/top.md\n!\n",
    "top.md": "Top.",
    "private.md": "Private.",
    "build/out.md": "Built.",
    "src/.gitignore": "!kept.gen.py\n",
    "src/top.md": "Nested.",
    "src/a.gen.py": "a = 1",
    "src/kept.gen.py": "b = 1",
    "src/page.html": "<p>The <b>vent</b> is open.</p>" + "<i></i>" * 20,
    **{f"art/{n}.svg": "Drawn." for n in range(30)},
}


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("arguments", "names"),
    [
        (["."], ["kept.gen.py", "page.html", "top.md"]),
        (["src"], ["kept.gen.py", "page.html", "top.md"]),
        (["build", "private.md"], ["out.md", "private.md"]),
        ([".", "--exclude", "*.py", "--exclude", "src/top.md"], ["page.html"]),
        ([".", "--include", "7.svg", "--include", "*.md"], ["7.svg", "top.md"]),
    ],
)
def test_which_files_are_read(arguments, names, capsys):
    assert main(["split", "--clean", *arguments]) == 0
    out, err = capsys.readouterr()
    assert [os.path.basename(json.loads(line)["source"]) for line in out.splitlines()] == names
    assert err.count("\n") <= 1


def test_pack_cleans_unless_told_not_to(capsys):
    command = ["pack", ".", "--query", "vent", "--window", "400"]
    main(command)
    out, err = capsys.readouterr()
    assert "The vent is open." in out and "30 of other types" in err and "file/s" not in err
    main([*command, "--no-clean"])
    out, err = capsys.readouterr()
    assert "<b>vent</b>" in out and "--clean" in err


def test_a_terminal_shows_progress(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    main(["split", "."])
    assert "0/3" in capsys.readouterr().err


def test_json_has_no_bare_nan(capsys):
    show_json({"a": [float("nan"), float("inf"), 1.5]})
    assert capsys.readouterr().out == '{"a": [null, null, 1.5]}\n'


def test_what_is_also_named_is_not_reported_as_skipped(capsys):
    main(["split", ".", "build", "art/0.svg", "--clean"])
    out, err = capsys.readouterr()
    assert "Built." in out and "Drawn." in out
    assert "29 of other types" in err and "3 by .gitignore" in err and "build" not in err
