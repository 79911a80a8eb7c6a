"""Applies the user's reply to a "which one?" question."""

from dataclasses import replace

from edge_vla_common.types.description import Description
from edge_vla_common.types.scene import Entity, Scene
from edge_vla_reasoning.grounding.grounder import Grounder, entities_with
from edge_vla_reasoning.grounding.progress import Progress, is_interchangeable
from edge_vla_reasoning.grounding.recogniser import Recogniser
from edge_vla_reasoning.grounding.references import ReferenceResolver, SlotQuestion
from edge_vla_reasoning.task_planning.preferences import effort
from edge_vla_reasoning.task_planning.quantities import quantity


def options_named(
    question: SlotQuestion, reply: Description, scene: Scene, recogniser: Recogniser
) -> list[Entity]:
    """The question's options that the reply fits."""
    if reply.pronoun == "them":  # "Both of them", "two of them".
        return entities_with(scene, question.option_ids)
    return Grounder(scene, recogniser).select_option(reply, question.option_ids)


def after_reply(
    question: SlotQuestion, reply: Description, scene: Scene, recogniser: Recogniser
) -> Progress:
    """The progress from which to go on. If the reply leaves the choice open, ask again."""
    progress, is_object = question.progress, question.slot.role == "object"
    found = options_named(question, reply, scene, recogniser)
    if found and is_interchangeable(reply):
        number = quantity(reply, len(found)) if reply.several or reply.count else question.count
        if number <= len(found):
            found = sorted(found, key=lambda each: effort(each, scene, progress.background))[
                :number
            ]
    takes_all = is_object and reply.several and reply.count in (0, len(found))
    if found and (takes_all or (len(found) == question.count and reply.count <= len(found))):
        reached = question.reached or progress
        if not reached.has_begun:
            initial = scene.without_images()
            reached = replace(reached, history=replace(reached.history, initial_scene=initial))
        ids = tuple(each.id for each in found)
        return replace(reached, bindings={**progress.bindings, question.slot: ids})
    resolver = ReferenceResolver(scene, recogniser, progress, scene)
    options = entities_with(scene, question.option_ids)
    if len(options) < 2:
        raise resolver.not_found(reply)
    lead = f'"{reply.text}" is none of the {len(options)} matches'
    if len(found) > max(question.count, reply.count) or (len(found) > 1 and not is_object):
        lead, options = f"That still leaves {len(found)} matches", found
    elif found:
        lead = f"That gives {len(found)} of the {len(options)} matches"
    raise resolver.ask(lead, question.slot, options, question.reached, count=question.count)
