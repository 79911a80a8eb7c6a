import pytest

pytest.importorskip("edge_vla_reasoning.probe")

from edge_vla_tools.cli import diagnosis
from edge_vla_tools.cli.main import main


@pytest.mark.parametrize(
    ("binding", "others", "good"),
    [("2.5.9", "2.5.9", True), ("2.5.10", "2.5.10", True), ("2.5.10", "2.5.9", False)],
)
def test_moveit_must_be_whole_and_of_one_release(tmp_path, monkeypatch, binding, others, good):
    installation = pytest.importorskip("edge_vla_control.planning.moveit_installation")
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path))
    (index := tmp_path / "share/ament_index/resource_index/packages").mkdir(parents=True)
    for package in installation.REQUIRED_PACKAGES:
        finding = diagnosis.check_moveit()
        assert (finding.passed, "install-apt.sh" in finding.detail) == (False, True)
        (index / package).touch()
        (tmp_path / "share" / package).mkdir()
        version = binding if package == "moveit_py" else others
        manifest = f"<package><version>{version}</version></package>"
        (tmp_path / "share" / package / "package.xml").write_text(manifest)
    finding = diagnosis.check_moveit()
    assert finding.passed is good
    assert others in finding.detail


def test_what_is_missing_comes_with_a_remedy():
    for finding in (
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
