import numpy as np
import pytest
from scripted_reading import reading
from vlm_mock_server import MockServer

from edge_vla_reasoning.backends.profile import load_model_profile
from edge_vla_reasoning.backends.weights import local_weights
from edge_vla_reasoning.parameters import ReasoningParameters
from edge_vla_reasoning.probe import probe_model


def sighted(color=(0, 128, 0), scale=1.0):
    """A model that points at a colour, and follows any schema that its server enforces."""

    def script(asked):
        if "Point at" not in asked.text:
            properties = (asked.schema or {}).get("properties", {})
            if "Description:" in asked.text or "Name each" in asked.text:
                return {"things": []}
            return {key: value["enum"][0] for key, value in properties.items()} or {"is": "grey"}
        rows, columns = np.nonzero((asked.image == color).all(axis=2))
        return {"point_2d": [scale * columns.mean(), scale * rows.mean()]}

    return script


@pytest.mark.parametrize(
    ("script", "server", "failed"),
    [
        (sighted(), {}, []),
        (sighted(color=(255, 0, 0)), {}, ["known answer"]),
        (sighted(), {"dialect": "trtllm-serve"}, ["schema"]),
        (sighted(), {"token_limits": (4, 512)}, ["image size"]),
        (sighted(scale=1.6), {"token_limits": (1024, 4096)}, ["known answer", "image size"]),
    ],
)
def test_each_fault_of_a_server_is_found(script, server, failed):
    with MockServer(script, **server) as mock:
        findings = probe_model(
            ReasoningParameters(model="qwen2.5-vl-3b-vllm", endpoint=mock.endpoint)
        )
    assert len(findings) == 3
    assert [each.name for each in findings if not each.passed] == failed


def test_a_model_that_cannot_be_asked_is_one_failed_finding():
    with MockServer("", models=[]) as mock:
        (finding,) = probe_model(
            ReasoningParameters(model="qwen2.5-vl-3b-vllm", endpoint=mock.endpoint)
        )
    assert finding.passed is False
    assert mock.endpoint in finding.detail


@pytest.mark.slow
@pytest.mark.parametrize(("verb", "passes"), [("point at", True), ("pick up", False)])
def test_a_text_model_is_checked_by_its_own_reading(verb, passes):
    pytest.importorskip("torch")
    with MockServer("") as mock:
        mock.reads = reading((verb, "the green triangle"))
        parameters = ReasoningParameters(model="granite-3.3-2b-ollama", endpoint=mock.endpoint)
        (finding,) = probe_model(parameters)
    assert finding.passed is passes, finding.detail


def test_the_embedded_model_knows_the_answer():
    pytest.importorskip("torch")
    if not local_weights(load_model_profile("embedded")):
        pytest.skip("run `edge-vla model pull embedded` first")
    (finding,) = probe_model(ReasoningParameters())
    assert finding.passed, finding.detail
