import os
import signal
import subprocess
import time

import psutil
import pytest

import harness
from tests.support import command

SLOW = ("backend=emcee", "model=boston_full_6", "sampler.draws=500000")


def start(folder, *arguments, **options):
    """Start a command as a shell's background job is started, with SIGINT ignored."""
    return subprocess.Popen(
        ["sh", "-c", 'trap "" INT; exec "$@"', "sh", *command(*arguments)],
        cwd=folder,
        stderr=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
        **options,
    )


def wait_for(condition, process):
    deadline = time.monotonic() + 120
    while not condition():
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.002)


def descendants(process):
    return psutil.Process(process.pid).children(recursive=True)


def sampling(folder):
    process = start(folder, *SLOW, "hydra.run.dir=out")
    assert any("sampling" in line for line in process.stderr)
    time.sleep(0.3)
    return process


def assert_ends_cleanly(process, ending):
    family = descendants(process)
    # A terminal sends Ctrl-C to the whole group.
    (os.killpg if ending == signal.SIGINT else os.kill)(process.pid, ending)
    errors = process.communicate(timeout=20)[1]
    assert "Traceback" not in errors
    if ending != signal.SIGKILL:
        assert (process.returncode, errors.splitlines()[-1]) == (130, "Interrupted.")
    assert [p for p in psutil.wait_procs(family, timeout=3)[1] if p.status() != "zombie"] == []
    return family


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_rerun_leaves_the_old_draws_and_no_success(tmp_path, quickly_fitted, ending):
    quickly_fitted("boston_lpm_1").save(out := tmp_path / "out")
    before = (out / "emcee.nc").read_bytes()
    assert assert_ends_cleanly(sampling(tmp_path), ending)
    assert harness.load(out).result["model"] == "boston_lpm_1"
    assert (out / "emcee.nc").read_bytes() == before
    assert 'errors="1"' in (out / "junit.xml").read_text()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("library", ["_yaml", "_multiarray_umath", "pandas"])
def test_a_signal_during_the_imports(tmp_path, quickly_fitted, library, ending):
    quickly_fitted("boston_lpm_1").save(tmp_path / "out")
    process = start(tmp_path, *SLOW, "hydra.run.dir=out")
    maps = psutil.Process(process.pid).memory_maps
    wait_for(lambda: any(library in item.path for item in maps()), process)
    assert_ends_cleanly(process, ending)
    assert 'errors="1"' in (tmp_path / "out/junit.xml").read_text()


def test_a_signal_while_a_program_compiles(tmp_path):
    cache = tmp_path / "cache"
    process = start(tmp_path, "backend=pymc", env=os.environ | {"PPL_HARNESS_CACHE": str(cache)})
    wait_for((cache / "pymc").exists, process)
    assert assert_ends_cleanly(process, signal.SIGINT)


def test_a_signal_while_the_draws_are_written(tmp_path, quickly_fitted):
    quickly_fitted("boston_lpm_1").save(out := tmp_path / "out")
    process = start(tmp_path, "backend=emcee", "sensitivity=false", "hydra.run.dir=out")
    wait_for((out / ".staging/5").exists, process)
    assert_ends_cleanly(process, signal.SIGTERM)
    assert not (out / ".staging").exists()
    run = harness.load(out)
    assert run.draws().posterior.data_vars.keys() & set(run.summary["parameter"])


@pytest.mark.parametrize(
    ("launcher", "ending"),
    [("joblib", signal.SIGINT), ("submitit_local", signal.SIGTERM)],
)
def test_a_signal_ends_every_job_of_a_sweep(tmp_path, launcher, ending):
    process = start(tmp_path, "-m", *SLOW, "seed=1,2", f"hydra/launcher={launcher}")

    def has_a_worker():
        try:
            return any("harness.backends.worker" in p.cmdline() for p in descendants(process))
        except psutil.Error:
            return False

    wait_for(has_a_worker, process)
    assert_ends_cleanly(process, ending)


def test_a_killed_worker_is_a_clear_failure(tmp_path):
    process = sampling(tmp_path)
    descendants(process)[0].kill()
    assert "killed by SIGKILL" in process.communicate(timeout=30)[0]
    assert process.returncode == 1
