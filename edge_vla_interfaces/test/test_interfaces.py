from pathlib import Path

from rosidl_adapter.parser import parse_action_file

ACTION = parse_action_file(
    "edge_vla_interfaces", str(Path(__file__).parents[1] / "action" / "ExecuteInstruction.action")
)


def field_names(message):
    return {field.name for field in message.fields}


def test_the_public_fields_are_kept():
    assert field_names(ACTION.goal) >= {"instruction", "dry_run", "conversation_id", "request_key"}
    assert field_names(ACTION.feedback) >= {"phase", "step", "retries", "elapsed"}
    assert field_names(ACTION.result) >= {
        "instruction",
        "outcome",
        "code",
        "message",
        "steps",
        "timings",
    }


def test_error_codes_are_distinct_and_zero_is_success():
    names = {constant.value: constant.name for constant in ACTION.result.constants}
    assert len(names) == len(ACTION.result.constants)
    assert names[0] == "OK"
