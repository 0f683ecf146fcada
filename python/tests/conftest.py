"""Each test with a `device` runs on the CPU back end and, marked `gpu`, on the first GPU."""

import os
import select
import subprocess
from collections.abc import Iterator

import pytest
from support import TIMEOUT

import vkcuda


@pytest.fixture(params=["cpu", pytest.param(0, id="gpu", marks=pytest.mark.gpu)])
def device(request: pytest.FixtureRequest) -> vkcuda.Device:
    return vkcuda.device(request.param)


@pytest.fixture(scope="session")
def display() -> Iterator[str]:
    """An X server of the tests' own. A process keeps its first display, and Xlib ends it if that goes away first."""
    # So the server stops when this pipe closes, at the exit.
    lifeline, _ = os.pipe()
    script = "Xvfb -displayfd 1 -noreset -nolisten tcp -screen 0 1024x768x24 & read -r _; kill $!"
    server = subprocess.Popen(["sh", "-c", script], stdin=lifeline, stdout=subprocess.PIPE)
    assert server.stdout and select.select([server.stdout], [], [], TIMEOUT)[0], "Xvfb has not started"
    name = f":{int(server.stdout.readline())}"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DISPLAY", name)
        patch.delenv("WAYLAND_DISPLAY", raising=False)
        yield name
