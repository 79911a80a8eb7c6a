import pytest
from test_process_plan import given_to, write


@pytest.mark.parametrize(("name", "other"), [("rules", "control"), ("manual", "reasoning")])
def test_a_site_file_that_is_named_once_reaches_both_nodes(tmp_path, name, other):
    nodes = ("agent", other, "perception")
    files = [
        write(tmp_path, f"{node}: {{ros__parameters: {{{name}: ours}}}}", f"{node}.yaml")
        for node in nodes[:2]
    ]
    for options in ({name: "ours"}, *({"params_file": file} for file in files)):
        given = [given_to(node, tmp_path, **options).get(name) for node in nodes]
        assert given == ["ours", "ours", None]
