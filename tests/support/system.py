"""What tests need from the machine that they run on."""

import os
import shutil
import socket

import pytest


def require(is_there: object, lack: str) -> None:
    """Skip a test that this machine cannot run. Under .ci/run, which has it all, fail it."""
    if not is_there:
        assert not os.environ.get("SIGFLEET_FULL_TESTS"), lack
        pytest.skip(lack)


def program(name: str) -> str:
    require(path := shutil.which(name), f"{name} is not installed")
    return path


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
