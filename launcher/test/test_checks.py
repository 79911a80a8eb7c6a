import os
import sys

import pytest

from edge_vla_launcher.checks.jobs import Job, run_jobs


def run(tmp_path, code, **options):
    (tmp_path / "test_sample.py").write_text(f"import os, time, pytest\n{code}\n")
    command = [sys.executable, "-m", "pytest", "--junit-xml=reports/all.xml", "test_sample.py"]
    variables = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": ""}
    job = Job("sample", command, tmp_path, variables, tmp_path / "reports", **options)
    ((_, tally, _),) = run_jobs([job], tmp_path, width=1)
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
def test_a_run_that_proves_nothing_fails_even_beside_an_earlier_report(tmp_path, code, words):
    (tmp_path / "reports").mkdir()
    (tmp_path / "reports" / "old.xml").write_text("<testsuite><testcase name='a'/></testsuite>")
    tally = run(tmp_path, code)
    assert tally.passed == 0
    assert words in tally.failures[0]


def test_skipping_everything_is_allowed_where_asked(tmp_path):
    tally = run(tmp_path, "pytest.importorskip('absent_module')", may_all_skip=True)
    assert str(tally) == "0 passed, 0 failed, 1 skipped"
    assert "absent_module" in tally.skip_reasons[0]


def test_a_run_that_hangs_is_ended(tmp_path):
    tally = run(tmp_path, "time.sleep(3600)", timeout_s=0.2)
    assert "not finished" in tally.failures[0]


def test_jobs_that_run_together_share_no_domain_with_each_other_or_the_user(tmp_path):
    command = ["sh", "-c", "echo $ROS_DOMAIN_ID $GZ_PARTITION"]
    jobs = [Job(name, command, tmp_path, {}) for name in "ab"]
    assert [tally.passed for _, tally, _ in run_jobs(jobs, tmp_path, width=2)] == [1, 1]
    seen = [word for name in "ab" for word in (tmp_path / f"{name}.log").read_text().split()]
    assert len({*seen, os.environ.get("ROS_DOMAIN_ID", "0")}) == 5
