import pytest
from bench_records import SETTINGS, record, write_run

from edge_vla_common.errors import InputError
from edge_vla_eval.bench.trial_log import open_trial_log, read_trial_log


def test_a_kill_at_any_byte_loses_only_the_unfinished_trial(tmp_path):
    records = [record(repeat=1), record(repeat=2, task="déplace ça\u2028")]
    file = write_run(tmp_path, records) / "trials.jsonl"
    whole = file.read_bytes()
    first = whole.index(b"\n")
    cuts = {0, 1, first - 1, first, first + 1, whole.index("é".encode()) + 1, len(whole) - 1}
    for length in cuts:
        file.write_bytes(whole[:length])
        with open_trial_log(tmp_path, SETTINGS) as log:
            assert len(log.records) == (length >= first) + (length == len(whole) - 1)
            for each in records[len(log.records) :]:
                log.add(each)
        assert read_trial_log(tmp_path) == records


def test_a_reader_skips_a_line_that_is_being_written(tmp_path):
    file = write_run(tmp_path, [record()]) / "trials.jsonl"
    file.write_bytes(data := file.read_bytes() + b'{"format": 1, "sui')
    assert len(read_trial_log(tmp_path)) == 1
    assert file.read_bytes() == data


@pytest.mark.parametrize(
    ("line", "complaint"),
    [("{oops", "Line 1 .* is damaged"), ('{"format": 2}', "has format 2"), ("[]", "Bad record")],
)
def test_damage_before_the_end_is_refused_and_the_file_is_unchanged(tmp_path, line, complaint):
    text = f"{line}\n{record().model_dump_json()}\n"
    (tmp_path / "trials.jsonl").write_text(text)
    with pytest.raises(InputError, match=complaint), open_trial_log(tmp_path, SETTINGS):
        pass
    assert (tmp_path / "trials.jsonl").read_text() == text


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"seed": 4}, "seed 4, not 0"),
        ({"pace": "fast"}, "pace fast, not idle"),
        ({"suite_digest": "c"}, "other scene files"),
        ({"parameters_digest": "c"}, "other parameters"),
    ],
)
def test_a_run_with_other_settings_is_refused(tmp_path, change, complaint):
    write_run(tmp_path, [record(**change)])
    with pytest.raises(InputError, match=complaint), open_trial_log(tmp_path, SETTINGS):
        pass


def test_a_folder_takes_one_run_at_a_time(tmp_path):
    with open_trial_log(tmp_path, SETTINGS) as log:
        with pytest.raises(InputError, match="Another run"), open_trial_log(tmp_path, SETTINGS):
            pass
        log.add(record())
    with open_trial_log(tmp_path, SETTINGS) as log:
        assert len(log.records) == 1


def test_an_output_path_that_is_a_file_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with (
        pytest.raises(InputError, match="Cannot write"),
        open_trial_log(tmp_path / "file", SETTINGS),
    ):
        pass
