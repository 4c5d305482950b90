import json

import pytest

from tests.notebooks.renew import NOTEBOOKS, assert_clean, run_with_checks

each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


@each_notebook
def test_committed_outputs_come_from_one_clean_run(path):
    cells = [cell for cell in json.loads(path.read_bytes())["cells"] if cell["cell_type"] == "code"]
    assert [cell["execution_count"] for cell in cells] == list(range(1, len(cells) + 1))
    assert any("text/html" in output.get("data", ()) for cell in cells for output in cell["outputs"])
    assert_clean(cells)


@pytest.mark.notebook
@each_notebook
def test_it_runs_and_its_prompts_fit(path):
    run_with_checks(path)
