import os
import shutil
import signal
import sys
from pathlib import Path

import pytest

from edge_vla_launcher.jobs import Job, run_jobs


def run(tmp_path, code, *flags, **options):
    (tmp_path / "test_sample.py").write_text(f"import os, time, pytest\n{code}\n")
    command = [
        sys.executable,
        "-m",
        "pytest",
        "--junit-xml=reports/all.xml",
        "test_sample.py",
        *flags,
    ]
    variables = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": ""}
    job = Job("sample", command, tmp_path, variables, tmp_path / "reports", **options)
    ((_, tally, _),) = run_jobs([job], sys.executable, tmp_path, parallel=1)
    return tally


def test_each_outcome_is_counted_and_a_failure_is_shown(tmp_path):
    tally = run(
        tmp_path,
        "def test_a(): pass\ndef test_b(): assert 1 == 2\ndef test_c(): pytest.skip('no GPU')",
    )
    assert str(tally) == "1 passed, 1 failed, 1 skipped"
    assert "test_b" in tally.failures[0]
    assert "assert 1 == 2" in tally.failures[0]
    assert tally.skip_reasons == ("no GPU",)


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("", "no test ran"),
        ("pytest.importorskip('absent_module')", "no test ran"),
        ("def test_a(): os._exit(0)", "no test ran"),
        ("def test_a(): os._exit(9)", "exit status 9"),
        ("import absent_module", "absent_module"),
    ],
)
def test_a_run_without_a_passed_test_fails_despite_a_stale_report(tmp_path, code, words):
    (tmp_path / "reports").mkdir()
    (tmp_path / "reports" / "old.xml").write_text("<testsuite><testcase name='a'/></testsuite>")
    tally = run(tmp_path, code)
    assert tally.passed == 0
    assert words in tally.failures[0]


def test_skipping_everything_is_allowed_where_asked(tmp_path):
    tally = run(tmp_path, "pytest.importorskip('absent_module')", may_all_skip=True)
    assert str(tally) == "0 passed, 0 failed, 1 skipped"
    assert "absent_module" in tally.skip_reasons[0]


def test_a_job_receives_sigint_even_if_the_runner_ignores_it(tmp_path):
    job = Job("sigint", ["sh", "-c", "kill -INT $$; echo survived"], tmp_path, os.environ)
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        ((_, tally, _),) = run_jobs([job], sys.executable, tmp_path, parallel=1)
    finally:
        signal.signal(signal.SIGINT, before)
    assert tally.failures == ("sigint",)


def test_quick_leaves_out_slow_tests_and_those_that_need_gazebo_or_pytorch(tmp_path):
    for name in ("conftest.py", "pytest.ini"):
        shutil.copy(Path(__file__).parents[2] / name, tmp_path)
    for name in ("gz", "torch"):
        (tmp_path / f"{name}.py").touch()
    code = (
        "def test_plain(): pass\n@pytest.mark.slow\ndef test_slow(): pass\n"
        "def test_gz(): pytest.importorskip('gz')\ndef test_torch(): pytest.importorskip('torch')"
    )
    assert str(run(tmp_path, code)) == "4 passed, 0 failed, 0 skipped"
    assert str(run(tmp_path, code, "--quick")) == "1 passed, 0 failed, 2 skipped"


def test_one_skipped_file_does_not_skip_its_package_under_launch_testing(tmp_path):
    for name in ("conftest.py", "pytest.ini"):
        shutil.copy(Path(__file__).parents[2] / name, tmp_path)
    # Like launch_testing's plug-in, this one runs each file to look for a launch description.
    (tmp_path / "importing.py").write_text(
        "def pytest_pycollect_makemodule(module_path): exec(module_path.read_text(), {})"
    )
    (package := tmp_path / "package").mkdir()
    (package / "test_a.py").write_text("import pytest\npytest.importorskip('absent_module')")
    (package / "test_b.py").write_text("def test_b(): pass")
    tally = run(tmp_path, "", "-p", "importing", "-o", "pythonpath=.", "package")
    assert str(tally) == "1 passed, 0 failed, 1 skipped"


def test_a_run_that_hangs_is_ended(tmp_path):
    tally = run(tmp_path, "time.sleep(3600)", timeout_s=0.2)
    assert "not finished" in tally.failures[0]


def test_jobs_that_run_together_share_no_domain_with_each_other_or_the_user(tmp_path):
    command = ["sh", "-c", "echo $ROS_DOMAIN_ID $GZ_PARTITION"]
    jobs = [Job(name, command, tmp_path, os.environ) for name in "ab"]
    assert [
        tally.passed for _, tally, _ in run_jobs(jobs, sys.executable, tmp_path, parallel=2)
    ] == [1, 1]
    seen = [word for name in "ab" for word in (tmp_path / f"{name}.log").read_text().split()]
    assert len({*seen, os.environ.get("ROS_DOMAIN_ID", "0")}) == 5
