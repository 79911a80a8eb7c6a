"""One goal's requests to a vision-language model, with a shared deadline and a log of replies."""

from dataclasses import dataclass, field
from typing import Any

from edge_vla_common.errors import InputError
from edge_vla_common.types.scene import Picture, Scene
from edge_vla_reasoning.backends.engines.engine import Completion, Deadline, Engine, Request
from edge_vla_reasoning.backends.generative.settings import GenerativeSettings
from edge_vla_reasoning.backends.generative.view import View
from edge_vla_reasoning.backends.profile import Vision


@dataclass(frozen=True)
class ModelSession:
    """Asks a model about one scene. ``replies`` collects all that it wrote, for the records."""

    engine: Engine
    vision: Vision
    settings: GenerativeSettings
    scene: Scene
    deadline: Deadline
    replies: list[str] = field(default_factory=list)

    @property
    def image(self) -> Picture:
        """The main camera's image."""
        if self.scene.image is None:
            raise InputError("The scene has no image, which a vision-language model needs.")
        return self.scene.image

    @property
    def view(self) -> View:
        return View(self.image, self.vision)

    def ask(
        self, rules: str, image: Picture, question: str, schema: dict[str, Any], min_tokens: int = 0
    ) -> Completion:
        """Send one request. The reply may have ``min_tokens``, even if the settings allow fewer."""
        request = Request(
            rules=rules,
            image=image,
            question=question,
            schema=schema,
            temperature=self.settings.temperature,
            top_p=self.settings.top_p,
            max_new_tokens=max(self.settings.max_new_tokens, min_tokens),
        )
        completion = self.engine.complete(request, self.deadline)
        self.replies.append(completion.sendable_text)
        return completion
