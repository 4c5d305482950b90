import pytest

from budget_plugins import Splitter
from tests.splitting.samples import API, FAQ, GUIDE, prose

pytestmark = pytest.mark.ray


@pytest.fixture
def ray(monkeypatch):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # on any system: stay on loopback
    import ray

    # Even with the dashboard and usage statistics off, this process asks cloud metadata addresses where
    # it runs. Ray Data does not need it.
    monkeypatch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)
    context = ray.init(
        address="local",
        num_cpus=2,
        include_dashboard=False,
        _node_ip_address="127.0.0.1",
        object_store_memory=100 << 20,
    )
    try:
        assert context.address_info["node_ip_address"] == "127.0.0.1"
        yield ray
    finally:
        ray.shutdown()


def test_a_ray_data_stage_gives_the_output_of_one_process(ray):
    splitter = Splitter(chunk_size=96, chunk_overlap=16, structure="auto", template="[{source}] {text}")

    def split(row):
        return [
            {"id": chunk.id, "source": chunk.source, "start": chunk.start, "text": chunk.render()}
            for chunk in splitter.split(row["text"], source=row["path"])
        ]

    texts = [GUIDE, FAQ, API, prose(200), ""] * 4
    rows = [{"path": f"{i:02}.{'md' if i % 2 else 'txt'}", "text": text} for i, text in enumerate(texts)]
    found = ray.data.from_items(rows, override_num_blocks=4).flat_map(split).take_all()
    found.sort(key=lambda row: (row["source"], row["start"]))
    assert found == [chunk for row in rows for chunk in split(row)]
