"""Fixtures shared by the end-to-end tests. The folders of session scope are read-only: copy before changing one."""

import os

import pytest

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_UPDATE_CHECK"] = "1"
os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
pytest.register_assert_rewrite("support")

from support import models  # noqa: E402
from support.hub import hub_variables, running_hub  # noqa: E402
from support.network import Network, can_leave  # noqa: E402
from support.seaweed import running_seaweed  # noqa: E402
from support.writable_hub import WritableHub  # noqa: E402

CAN_LEAVE_NETWORK = can_leave()  # Asked before any library starts a thread.


def pytest_collection_modifyitems(items):
    if not CAN_LEAVE_NETWORK:
        items.sort(key=lambda item: "network" in item.fixturenames)


@pytest.fixture(autouse=True, scope="session")
def private_home(tmp_path_factory):
    os.environ["SLIPWAY_HOME"] = str(tmp_path_factory.mktemp("home"))


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A home of the test's own."""
    monkeypatch.setenv("SLIPWAY_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("SLIPWAY_API_KEY", raising=False)
    return tmp_path / "home"


@pytest.fixture(scope="session")
def smollm():
    return models.real_model(models.SMOLLM)


@pytest.fixture(scope="session")
def gpt2():
    return models.real_model(models.GPT2)


@pytest.fixture(scope="session")
def tiny_llama(tmp_path_factory):
    return models.save_tiny_model(tmp_path_factory.mktemp("models") / "tiny-llama")


@pytest.fixture(scope="session")
def tiny_gpt2(tmp_path_factory):
    return models.save_tiny_model(tmp_path_factory.mktemp("models") / "tiny-gpt2", "gpt2")


@pytest.fixture
def hub(tmp_path):
    """A stand-in Hub, whose `env` points a command at it and at an empty cache."""
    with running_hub(kind=WritableHub) as running:
        running.env = hub_variables(running, tmp_path / "hf")
        yield running


@pytest.fixture(scope="session")
def network():
    return Network()


@pytest.fixture(scope="session")
def seaweed(network):
    with running_seaweed(network) as running:
        yield running


@pytest.fixture
def s3(network, seaweed):
    """SeaweedFS, whose `env` points a command at it. The test runs inside its network, as do the fixtures after it."""
    with network.entered():
        yield seaweed
