import argparse
import json
import os
import shlex
import subprocess
import sys

import pytest

from edge_vla_common.errors import EdgeVlaError, InputError
from edge_vla_perception.segmentation.learned import weights as sam
from edge_vla_reasoning.backends.profile import profile_names
from edge_vla_tools.cli.commands import model
from edge_vla_tools.cli.diagnosis import check_segmenter

pytest.importorskip("huggingface_hub")


@pytest.fixture(autouse=True)
def sam_pulls(monkeypatch):
    pulls = []
    monkeypatch.setattr(sam, "download_weights", lambda: pulls.append(sam.NAME))
    return pulls


def run(*words):
    parser = argparse.ArgumentParser()
    model.add_arguments(parser)
    return model.run(parser.parse_args(words))


@pytest.fixture
def own_profile(tmp_path):
    for name in ("model.gguf", "projector.gguf"):
        (tmp_path / name).touch()
    profile = {
        "format": 1,
        "engine": "http",
        "weights": "./",
        "weight_files": ["model.gguf", "projector.gguf"],
        "vision": {"coordinates": "pixels", "token_px": 28, "max_tokens": 512},
        "server": {"dialect": "llamacpp", "endpoint": "http://localhost:9/v1", "model_name": "a;b"},
    }
    (tmp_path / "own.yaml").write_text(json.dumps(profile))
    return tmp_path / "own.yaml"


def test_list_shows_every_profile_with_its_licence(capsys):
    assert run("list") == 0
    rows = {line.split()[0]: line for line in capsys.readouterr().out.splitlines()[1:]}
    assert list(rows) == [
        *profile_names(),
        "sam2.1-tiny",
        "whisper-tiny",
        "whisper-base",
        "whisper-small",
    ]
    assert "non-commercial" in rows["qwen2.5-vl-3b-edgellm"]


@pytest.mark.parametrize(
    ("back_end", "program"),
    [
        ("trtllm-serve", "trtllm-serve"),
        ("edgellm", "tensorrt-edgellm-serve"),
        ("vllm", "vllm"),
        ("llamacpp", "llama-server"),
        ("ollama", "ollama"),
    ],
)
def test_a_dry_run_prints_a_command_for_loopback(back_end, program, capsys):
    assert run("serve", f"qwen2.5-vl-3b-{back_end}", "--dry-run") == 0
    printed = capsys.readouterr().out
    assert program in shlex.split(printed)
    assert "--host 127.0.0.1" in printed or "OLLAMA_HOST=127.0.0.1:11434" in printed


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("serve embedded --dry-run", "needs no server"),
        ("serve qwen-vl-max --dry-run", "hosted"),
        ("pull qwen-vl-max", "no weights"),
        ("serve qwen2.5-vl-3b-vllm --dry-run --endpoint http://0.0.0.0:8000/v1", "loopback"),
    ],
)
def test_what_cannot_be_done_is_explained(words, cause):
    with pytest.raises(InputError, match=cause):
        run(*words.split())


def test_pull_prints_where_the_weights_are(own_profile, capsys):
    assert run("pull", str(own_profile)) == 0
    assert capsys.readouterr().out.strip() == str(own_profile.parent.resolve())


@pytest.mark.parametrize("has_torch", [True, False])
def test_any_pull_brings_sam_where_it_can_run(own_profile, monkeypatch, sam_pulls, has_torch):
    monkeypatch.setattr(sam, "has_torch", lambda: has_torch)
    run("pull", str(own_profile))
    assert sam_pulls == [sam.NAME] * has_torch


def test_doctor_notes_missing_sam_weights_and_fails_other_tensors(monkeypatch, tmp_path):
    torch, files = pytest.importorskip("torch"), pytest.importorskip("safetensors.torch")
    monkeypatch.setattr(sam, "cached_weights", lambda: None)
    assert check_segmenter().passed is None
    files.save_file({"other": torch.zeros(1)}, tmp_path / "sam")
    monkeypatch.setattr(sam, "cached_weights", lambda: tmp_path / "sam")
    assert check_segmenter().passed is False


def test_a_missing_server_is_named(own_profile, monkeypatch):
    monkeypatch.setenv("PATH", str(own_profile.parent))
    with pytest.raises(EdgeVlaError, match="llama-server is not on PATH"):
        run("serve", str(own_profile))


def test_serve_execs_the_server_with_its_arguments(own_profile):
    folder = own_profile.parent.resolve()
    (folder / "llama-server").write_text('#!/bin/sh\nprintf "%s\\n" "$@"\nexit 7\n')
    (folder / "llama-server").chmod(0o755)
    code = (
        f"import argparse, {model.__name__} as m; p = argparse.ArgumentParser(); "
        "m.add_arguments(p); m.run(p.parse_args())"
    )
    done = subprocess.run(
        [sys.executable, "-c", code, "serve", own_profile],
        env={**os.environ, "PATH": str(folder)},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 7
    assert {str(folder / "projector.gguf"), "a;b", "127.0.0.1"} <= set(done.stdout.splitlines())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("present", "calls"),
    [("", ["pull granite3.3:2b", "serve"]), ("up", ["pull granite3.3:2b"]), ("model", ["serve"])],
)
def test_serve_starts_ollama_and_fetches_its_model_only_if_needed(tmp_path, present, calls):
    (tmp_path / "ollama").write_text(
        '#!/bin/sh\ncase "$1" in list) test -e up;; show) test -e model;;\n'
        '*) echo "$*" >> calls; touch up;; esac\n'
    )
    (tmp_path / "ollama").chmod(0o755)
    (tmp_path / (present or "nothing")).touch()
    done = subprocess.run(
        [
            sys.executable,
            "-m",
            "edge_vla_tools.cli.main",
            "model",
            "serve",
            "granite-3.3-2b-ollama",
        ],
        env={**os.environ, "PATH": f"{tmp_path}:{os.defpath}"},
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (done.returncode, done.stdout) == (0, "ready granite3.3:2b\n")
    assert sorted((tmp_path / "calls").read_text().splitlines()) == calls
