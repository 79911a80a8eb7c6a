"""ROS clients for the reasoning node's ``Query``, ``Embed`` and ``Consult`` actions."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from rclpy.node import Node

from edge_vla_agent.parameters import AgentParameters
from edge_vla_common.cancellation import CancelToken
from edge_vla_common.errors import raise_for_code
from edge_vla_common.ros import conversions, names, primitives
from edge_vla_common.ros.calls import ActionCaller
from edge_vla_common.types.queries import READ_KIND, Answer, Embeddings, EntityLabel, QueryKind
from edge_vla_common.types.request import Request
from edge_vla_common.types.scene import Picture, Scene
from edge_vla_interfaces.action import Consult, Embed, Query


class RosModels:
    """Implements `Models` over ROS. Create it before the node spins."""

    def __init__(self, node: Node) -> None:
        self.parameters = AgentParameters()
        self._query = ActionCaller(node, Query, names.QUERY_ACTION, names.REASONING_NODE)
        self._embed = ActionCaller(node, Embed, names.EMBED_ACTION, names.REASONING_NODE)
        self._consult = ActionCaller(node, Consult, names.CONSULT_ACTION, names.REASONING_NODE)

    def read(self, words: str, cancel: CancelToken) -> Request:
        result = self._call(self._query, Query.Goal(kind=READ_KIND, text=words), cancel)
        return Request.from_json(result.answer)

    def describe(self, scene: Scene, cancel: CancelToken) -> Answer:
        return self._ask(QueryKind.DESCRIBE, scene, cancel)

    def find(self, description: str, scene: Scene, cancel: CancelToken) -> Answer:
        return self._ask(QueryKind.FIND, scene, cancel, text=description)

    def answer(
        self, question: str, scene: Scene, cancel: CancelToken, conversation_id: str = ""
    ) -> Answer:
        return self._ask(
            QueryKind.ANSWER, scene, cancel, text=question, conversation_id=conversation_id
        )

    def embed(
        self, texts: Sequence[str], pictures: Sequence[Picture], cancel: CancelToken
    ) -> Embeddings:
        goal = Embed.Goal(texts=list(texts), pictures=[_to_message(each) for each in pictures])
        result = self._call(self._embed, goal, cancel)
        shape = (len(texts) + len(pictures), result.dimensions)
        vectors = np.array(result.vectors, dtype=np.float32).reshape(shape)
        return Embeddings(result.model, vectors[: len(texts)], vectors[len(texts) :])

    def consult(
        self,
        parts: Sequence[str | Picture],
        cancel: CancelToken,
        schema: Mapping[str, Any] | None = None,
        max_tokens: int = 64,
    ) -> str:
        texts, pictures = [""], []
        for part in parts:
            if isinstance(part, str):
                texts[-1] += f"\n{part}" if texts[-1] else part
            else:
                pictures.append(_to_message(part))
                texts.append("")
        goal = Consult.Goal(
            texts=texts,
            pictures=pictures,
            schema=json.dumps(schema) if schema else "",
            max_tokens=max_tokens,
        )
        return str(self._call(self._consult, goal, cancel).reply)

    def _ask(self, kind: QueryKind, scene: Scene, cancel: CancelToken, **fields: str) -> Answer:
        goal = Query.Goal(kind=kind.value, scene=conversions.scene_to_message(scene), **fields)
        result = self._call(self._query, goal, cancel)
        entity_labels = tuple(map(EntityLabel, result.entity_ids, result.labels, result.colours))
        replies, doubtful_ids = tuple(result.model_replies), tuple(result.doubtful_ids)
        return Answer(result.answer, entity_labels, replies, doubtful_ids)

    def _call(self, caller: ActionCaller, goal: Any, cancel: CancelToken) -> Any:
        result = caller.call(goal, self.parameters.reasoning_timeout_s, cancel)
        cancel.raise_if_cancelled()
        raise_for_code(result.code, result.message)
        return result


def _to_message(picture: Picture) -> Any:
    return primitives.image_to_message(picture, "rgba8" if picture.shape[2] == 4 else "rgb8")
