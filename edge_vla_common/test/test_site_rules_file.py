import pytest

from edge_vla_common.config.site_rules import load_rules
from edge_vla_common.errors import ConfigurationError

RULE = "name: a, reason: b"
ZONE = "zone: {min_m: [0, 0, 0], max_m: [1, 1, 1]}"


def load(folder, text):
    (folder / "rules.yaml").write_text(text)
    return load_rules(str(folder / "rules.yaml"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "one YAML document"),
        ("keep_out: []", "format: must be given"),
        ("format: 2\nzones: []", "has format 2"),
        ("format: 1\nkeepout: []", "did you mean 'keep_out'"),
        ("format: 1\nkeep_out: []\nkeep_out: []", "given twice"),
        (f"format: 1\nkeep_out: [{{name: a, {ZONE}}}]", "keep_out[0].reason"),
        (f"format: 1\nkeep_out: [{{{RULE}, {ZONE.replace('1]', '0]')}}}]", "min_m must be below"),
        (f"format: 1\nkeep_out: [{{{RULE}, {ZONE.replace('1]', '.nan]')}}}]", "max_m[2]"),
        (f"format: 1\nkeep_out: [{{{RULE}, {ZONE.replace('1]', '300]')}}}]", "max_m[2]"),
        (f"format: 1\nnever_move: [{{{RULE}}}]", "either 'thing' or 'zone'"),
        (f"format: 1\nnever_move: [{{{RULE}, thing: c, {ZONE}}}]", "either 'thing' or 'zone'"),
        (f"format: 1\nnever_move: [{{{RULE}, thing: ' '}}]", "never_move[0].thing"),
        (f"format: 1\nspeed_caps: [{{{RULE}, {ZONE}}}]", "give 'tool_m_s'"),
        (f"format: 1\nspeed_caps: [{{{RULE}, tool_m_s: 0}}]", "tool_m_s"),
        (f"format: 1\nspeed_caps: [{{{RULE}, tool_m_s: yes}}]", "tool_m_s"),
        (f"format: 1\nkeep_out: [{{{RULE}, {ZONE}}}, {{{RULE}, {ZONE}}}]", "two rules are named"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, text, cause):
    with pytest.raises(ConfigurationError, match=r"rules\.yaml") as caught:
        load(tmp_path, text)
    assert cause in caught.value.message


def test_the_digest_follows_the_rules_and_not_their_spelling(tmp_path):
    first = load(tmp_path, f"format: 1\nspeed_caps: [{{{RULE}, tool_m_s: 1}}]").digest
    same = load(tmp_path, f"# Ours\nspeed_caps: [{{tool_m_s: 1.0, {RULE}}}]\nformat: 1").digest
    other = load(tmp_path, f"format: 1\nspeed_caps: [{{{RULE}, tool_m_s: 2}}]").digest
    assert first == same != other
