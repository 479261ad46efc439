import os
import subprocess
import sys

import pytest
from hypothesis import settings

import restride as rs

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(params=rs.supported_instruction_sets(), scope="module")
def instruction_set(request):
    before = rs.get_instruction_set()
    rs.set_instruction_set(request.param)
    yield request.param
    rs.set_instruction_set(before)


@pytest.fixture
def run_python(tmp_path):
    """Runs a script in a new interpreter, with only the given settings."""

    def run(source, **environment):
        script = tmp_path / "script.py"
        script.write_text(source)
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("RESTRIDE_")}
        return subprocess.run(
            [sys.executable, script],
            env=inherited | environment,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )

    return run


@pytest.fixture
def fold(tmp_path):
    from models import Folder

    return Folder(tmp_path)
