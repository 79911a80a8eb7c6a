import pytest

pytest.importorskip("edge_vla_reasoning.probe")

from edge_vla_tools.cli import diagnosis
from edge_vla_tools.cli.main import main


@pytest.mark.parametrize(
    ("version", "good"), [("2.5.9", False), ("2.5.10", True), ("2.12.1", True)]
)
def test_moveit_py_must_be_2_5_10_or_later(tmp_path, version, good):
    manifest = tmp_path / "share" / "moveit_py" / "package.xml"
    manifest.parent.mkdir(parents=True)
    manifest.write_text(f'<?xml version="1.0"?><package><version>{version}</version></package>')
    finding = diagnosis.check_moveit(f"{tmp_path / 'other'}:{tmp_path}")
    assert finding.passed is good
    assert version in finding.detail


def test_what_is_missing_comes_with_a_remedy(tmp_path):
    for finding in (
        diagnosis.check_moveit(str(tmp_path)),
        diagnosis.check_imports("libraries", ["json", "absent_module"], "Run apt install."),
        diagnosis.check_numpy("2.2.6", "Run apt install."),
    ):
        assert finding.passed is False
        assert "apt install" in finding.detail


@pytest.mark.parametrize(("version", "good"), [("6.18.0", False), ("8.10.0", True)])
def test_gazebo_must_be_harmonic_but_may_be_absent(tmp_path, version, good):
    assert diagnosis.check_gazebo({"PATH": str(tmp_path)}, "").passed is None
    (tmp_path / "gz").write_text(f"#!/bin/sh\necho {version}\n")
    (tmp_path / "gz").chmod(0o755)
    assert diagnosis.check_gazebo({"PATH": str(tmp_path)}, "").passed is good


def test_a_message_crosses_loopback():
    pytest.importorskip("rclpy")
    assert diagnosis.check_dds("").passed


def test_an_unknown_model_is_bad_input(capsys):
    assert main(["doctor", "--model", "embeded"]) == 2
    assert "embedded" in capsys.readouterr().err
