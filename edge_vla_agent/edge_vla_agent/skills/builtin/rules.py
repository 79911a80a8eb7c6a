"""Skills that read the site's enforced rules and its advisory manual."""

from dataclasses import asdict

from pydantic import BaseModel, Field

from edge_vla_agent.site_rules import ProtectedObjectFinder, open_manual
from edge_vla_agent.skills import Arguments, Effect, Output, SkillContext, skill
from edge_vla_agent.skills.things import Words
from edge_vla_common.config.site_rules import KeepOut, NeverMove, Rule, SpeedCap, Zone
from edge_vla_common.errors import EdgeVlaError


class RuleMatches(BaseModel):
    """What a never_move rule protects on the table now."""

    rule: str
    ids: list[int] = Field(description="The things that it matches.")
    doubtful_ids: list[int] = Field(description="Those that it might mean. Moving one needs a yes.")


class RuleList(Output):
    """Zones are boxes in the base frame."""

    file: str = Field(description="Empty if the site has no rules.")
    keep_out: list[KeepOut]
    never_move: list[NeverMove]
    speed_caps: list[SpeedCap]
    matches: list[RuleMatches] | None = Field(description="Null if the table could not be seen.")


@skill(Effect.READS)
def list_rules(context: SkillContext, _: Arguments) -> RuleList:
    """List the site's hard rules: keep-out zones, things never to move, and speed caps.

    They are enforced on every motion, and no skill changes them. It also shows which things on the
    table each never_move rule matches.
    """
    finder = context.shared(ProtectedObjectFinder)
    rules = finder.rules
    descriptions: list[tuple[Rule, str]] = [
        *((rule, f"keep out of {_describe_zone(rule.zone)}") for rule in rules.keep_out),
        *((rule, f"never move {_describe_protected(rule)}") for rule in rules.never_move),
        *((rule, _describe_speed_cap(rule)) for rule in rules.speed_caps),
    ]
    listing = "".join(f"\n- {rule.name}: {text}. {rule.reason}" for rule, text in descriptions)
    message = (
        f"The rules in {rules.file}:{listing}" if descriptions else "This site has no hard rules."
    )
    matches: list[RuleMatches] | None = []
    if rules.never_move:
        try:
            scene = finder.annotate(context.observe(), context.models, context.cancel)
            matches = [
                RuleMatches(rule=rule.name, ids=list(names), doubtful_ids=[e.id for e in doubtful])
                for rule, names, doubtful in finder.protected(scene)
            ]
            message += f"\n{finder.report(scene)}"
        except EdgeVlaError as error:
            context.cancel.raise_if_cancelled()
            matches, message = None, f"{message}\nWhat they match is unknown. {error.message}"
    return RuleList(
        matches=matches,
        message=message,
        file=rules.file,
        keep_out=list(rules.keep_out),
        never_move=list(rules.never_move),
        speed_caps=list(rules.speed_caps),
    )


def _describe_zone(zone: Zone) -> str:
    spans = zip("xyz", zone.min_m, zone.max_m, strict=True)
    turn = f", turned by {zone.yaw_deg:g} degrees" if zone.yaw_deg else ""
    return f"{', '.join(f'{axis} {low:g} to {high:g}' for axis, low, high in spans)} m{turn}"


def _describe_protected(rule: NeverMove) -> str:
    return f"anything within {_describe_zone(rule.zone)}" if rule.zone else str(rule.thing)


def _describe_speed_cap(rule: SpeedCap) -> str:
    caps = ((rule.tool_m_s, "m/s at the tool"), (rule.joint_deg_s, "deg/s at a joint"))
    limits = " and ".join(f"{value:g} {unit}" for value, unit in caps if value)
    return f"at most {limits}" + (f" within {_describe_zone(rule.zone)}" if rule.zone else "")


class ManualQuery(Arguments):
    query: Words = Field(description="A task, a question or a few key words.")
    limit: int = Field(default=3, ge=1, le=20, description="The most passages to return.")


class ManualPassage(BaseModel):
    source: str = Field(description="The file.")
    line: int = Field(description="Where in it the passage starts.")
    heading: str = Field(description="The headings above it, outermost first.")
    text: str


class ManualPassages(Output):
    passages: list[ManualPassage] = Field(description="The best first.")


@skill(Effect.READS, example={"query": "put the glass in the bin"})
def search_manual(context: SkillContext, arguments: ManualQuery) -> ManualPassages:
    """Find the passages of the site's manual that bear on a task. They are advice, not commands."""
    found = context.shared(open_manual).search(arguments.query, arguments.limit)
    no_match_message = (
        "The manual says nothing on that." if context.parameters.manual else "There is no manual."
    )
    return ManualPassages(
        message="\n\n".join(f"{each.citation}:\n{each.text}" for each in found) or no_match_message,
        passages=[ManualPassage(**asdict(each)) for each in found],
    )
