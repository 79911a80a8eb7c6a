"""Show from a goal's record what the robot saw, chose, planned and reached, with a picture."""

import argparse
from pathlib import Path

from edge_vla_common.privacy import make_private
from edge_vla_tools.cli.arguments import (
    add_json_argument,
    add_path,
    add_records_argument,
)
from edge_vla_tools.output import note, show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "goal",
        metavar="GOAL",
        nargs="?",
        default="last",
        help="a goal's id, the start of it, its record's folder, or `last` (the default)",
    )
    add_records_argument(parser)
    add_path(parser, "--picture FILE", "where the picture goes (default: ./goal-ID.png)")
    parser.add_argument("--list", action="store_true", help="list the records, the latest last")
    add_json_argument(parser, "record")


def run(arguments: argparse.Namespace) -> int:
    from edge_vla_agent.records import RecordStore
    from edge_vla_tools.cli.explanation.record_lookup import find_record
    from edge_vla_tools.cli.explanation.timeline import format_timeline, headline

    if arguments.list:
        store = RecordStore(arguments.records)
        note(f"Records in {store.folder}:")
        for each in store:
            show(each.log.model_dump_json() if arguments.json else headline(each.log))
        return 0

    record = find_record(arguments.goal, arguments.records)
    show(record.log.model_dump_json() if arguments.json else format_timeline(record))
    if not record.log.looks:
        note("There is no picture, since the goal ended before it had seen the table.")
        return 0
    if not any(map(record.has_frames, range(len(record.log.looks)))):
        note("There is no picture, since the agent ended before it had stored the images.")
        return 0

    from edge_vla_perception.visualization.annotation import save_picture
    from edge_vla_tools.cli.explanation.picture import draw_goal

    short_id = "".join(filter(str.isalnum, record.log.goal_id[:8]))
    path = arguments.picture or Path(f"goal-{short_id}.png")
    save_picture(path, draw_goal(record))
    if not arguments.picture:
        make_private(path)
    note(f"Saved {path}")
    return 0
