import json
import re
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[2] / "notebooks"

# Run after a notebook's first cell: what reaches the model is counted where it enters, not by the product.
SPY = """
from transformers import GenerationMixin

prompt_sizes, _generate = [], GenerationMixin.generate

def _spy(self, *args, **kwargs):
    prompt_sizes.append(kwargs["input_ids"].shape[1])
    return _generate(self, *args, **kwargs)

GenerationMixin.generate = _spy
"""

# Run after its last cell. They test what reached the model, since its wording varies with the hardware.
CHECKS = {
    "1_quick_start": """
assert prompt_sizes == [packed.tokens] and packed.tokens <= 500, prompt_sizes
assert "55 km/h" in selection.text and "55 km/h" in packed.messages[-1]["content"]
""",
    "2_langchain": """
assert len(prompt_sizes) == 3 and max(prompt_sizes) <= 440 < held, prompt_sizes
assert prompt_sizes[0] == packed.tokens and "9 hours" in packed.messages[-1]["content"]
assert handler.monitor.summary()["reports"] == 4
""",
    "3_llama_index": """
assert len(prompt_sizes) == 3 and prompt_sizes[0] <= 964 and max(prompt_sizes[1:]) <= 452, prompt_sizes
assert any("9 hours" in node.text for node in response.source_nodes)
assert any("90 days" in node.text for node in reply.source_nodes) and len(chat.chat_history) == 4
""",
    "4_budget_and_citations": """
assert prompt_sizes == [packed.tokens] and packed.tokens <= chosen.budget, prompt_sizes
assert [sentence.supported for sentence in scores.sentences] == [True, False, False]
assert dataset.corpora["handbook"][start:end] == "gusts exceed 55 km/h"
""",
}

each_notebook = pytest.mark.parametrize("path", sorted(FOLDER.glob("*.ipynb")), ids=lambda path: path.stem)


def assert_clean(cells):
    for output in (output for cell in cells for output in cell.get("outputs", ())):
        assert output["output_type"] != "error" and output.get("name") != "stderr", output
        data = output.get("data", {"text/plain": output.get("text")})
        assert set(data) <= {"text/plain", "text/html", "image/png"}  # a progress bar is a widget
        text = "".join("".join(value) for kind, value in data.items() if kind != "image/png")
        assert not re.findall(r"(?<![\w.])/(?:home|root|tmp|usr|work|Users)/|[A-Z]:\\\\|\d%\|", text)


@each_notebook
def test_committed_outputs_come_from_one_clean_run(path):
    cells = [cell for cell in json.loads(path.read_bytes())["cells"] if cell["cell_type"] == "code"]
    assert [cell["execution_count"] for cell in cells] == list(range(1, len(cells) + 1))
    assert any("text/html" in output.get("data", ()) for cell in cells for output in cell["outputs"])
    assert_clean(cells)


@pytest.mark.notebook
@each_notebook
def test_it_runs_and_its_prompts_fit(path):
    import nbclient
    import nbformat

    notebook = nbformat.read(path, as_version=4)
    first = next(i for i, cell in enumerate(notebook.cells) if cell.cell_type == "code")
    notebook.cells.insert(first + 1, nbformat.v4.new_code_cell(SPY))
    notebook.cells.append(nbformat.v4.new_code_cell(CHECKS[path.stem]))
    nbclient.execute(notebook, cwd=str(FOLDER), timeout=900)
    assert_clean(notebook.cells)
