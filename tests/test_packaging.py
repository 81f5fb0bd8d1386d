import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.support import ROOT, result_of


@pytest.mark.skipif(not shutil.which("uv"), reason="builds with uv")
def test_the_wheel_carries_all_that_a_run_needs(tmp_path):
    subprocess.run(
        ["uv", "build", "--quiet", "--wheel", "--out-dir", tmp_path], cwd=ROOT, check=True
    )
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    script = "from harness import cli; assert '/site/' in cli.__file__; cli.main()"
    arguments = [
        sys.executable,
        "-c",
        script,
        "backend=emcee",
        "sensitivity=false",
        "hydra.run.dir=out",
    ]
    subprocess.run(
        arguments, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path / "site")}, check=True
    )
    assert result_of(tmp_path / "out")["backends"]["emcee"]["status"] == "ok"
