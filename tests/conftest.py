import os

import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

from support.media import programme, wav
from support.serving import Server
from support.sounds import save_with_sounds, save_without_sounds

pytest_plugins = ["support.archive_fixtures", "support.browser", "support.fake_s3"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


# Nearly every test in these starts a server or a command of its own, or trains a model.
SLOW = (
    "cli/",
    "cutting/test_recipes",
    "processes/",
    "server/batches/",
    "server/http/test_cut_route",
    "server/http/test_limits",
    "server/http/test_operations",
    "server/http/test_stream",
    "sources/test_bucket",
    "sources/test_s3_client",
    "training/",
)


def pytest_collection_modifyitems(items):
    for item in items:
        if item.nodeid.removeprefix("tests/").startswith(SLOW):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session", autouse=True)
def _no_outside_settings():
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("EARMARK_", "AWS_"))]:
            patch.delenv(name)
        # No test may reach a real bucket, or ask a cloud for a role.
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
            patch.setenv(name, os.devnull)
        # Hundreds of processes are started, and each would compile Earmark's source again.
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        # BLAS threads would only spin against the servers under test.
        with threadpool_limits(1):
            yield


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """A real server with default settings, shared by the tests that do it no harm."""
    with Server(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture(scope="session")
def sounds_bundle(tmp_path_factory):
    return save_with_sounds(tmp_path_factory.mktemp("sounds"))


@pytest.fixture(scope="session")
def plain_bundle(tmp_path_factory):
    return save_without_sounds(tmp_path_factory.mktemp("plain"))


@pytest.fixture(scope="session")
def programme_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("audio") / "programme.wav"
    path.write_bytes(wav(programme()))
    return path
