import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

import t2i
from tests import drawn
from training import cli

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")
ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def flowers():
    return t2i.load("flowers", "cpu")


@pytest.fixture(scope="session")
def scenes():
    return t2i.load("scenes", "cpu")


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    drawn.write(folder)
    return folder


@pytest.fixture(scope="session")
def trained(data, tmp_path_factory):
    """A whole tiny run. Tests that change it work on a copy."""
    folder = tmp_path_factory.mktemp("trained") / "run"
    assert cli.main(drawn.command(data, folder)) == 0
    return folder


@pytest.fixture
def spawn():
    """Start Python in the checkout, and make sure that it ends with the test."""
    started = []

    def start(*arguments, env=None, **options):
        command = [sys.executable, "-u", *map(str, arguments)]
        started.append(
            subprocess.Popen(command, cwd=ROOT, text=True, env=os.environ | (env or {}), **options)
        )
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()
