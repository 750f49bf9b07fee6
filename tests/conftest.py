import gc
import os
import shlex
import sys
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
import torch  # noqa: F401 - A CUDA build of PyTorch must load before TensorFlow does.
from absl import logging as tensorflow_logging
from hypothesis import settings
from support import Result, write_files

from rlrun.cli.main import command

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=40)
settings.load_profile("seeded")

# Hydra closes every log handler when it sets logging up, and this one would take pytest's capture file with it.
tensorflow_logging.get_absl_handler().python_handler.setStream(sys.__stderr__)


def pytest_collection_finish():
    # Or each full collection would walk every object of three frameworks.
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # A run adds its working folder, whose modules would shadow a later test's.
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent))
    # The tests already fill every core, and each further job at once costs its own imports.
    monkeypatch.setenv("RLRUN_CORES", "1")


@pytest.fixture
def rlrun_cli(capfd):
    """Runs a command line in this process, and checks its exit status."""

    def run(line, status=0):
        capfd.readouterr()
        code = command(shlex.split(line))
        result = Result(code, *capfd.readouterr())
        assert code == status, result
        return result

    return run


@pytest.fixture
def echoes(monkeypatch, tmp_path):
    """Gives what the echo env has been built with since the last call."""
    write_files({"conf/agent/builder.yaml": "_target_: echo_env.Builder\nscore: 0\nfails_below: 0"})
    log = tmp_path / "echoes.txt"
    monkeypatch.setenv("ECHO", str(log))

    def heard():
        lines = set(log.read_text().splitlines())
        log.write_text("")
        return lines

    return heard
