import pytest
from hypothesis import HealthCheck, settings

from tests.providers.server import Provider

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def provider():
    """OpenAI's and Anthropic's APIs on loopback."""
    with Provider() as running:
        yield running
