from tests.released.requests import PATH, snapshots


def test_whole_requests_are_as_recorded():
    assert snapshots().splitlines() == PATH.read_text(encoding="utf-8").splitlines()
