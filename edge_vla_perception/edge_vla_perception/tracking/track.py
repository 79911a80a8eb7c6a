"""What the tracker remembers about one entity, and when it renews that entity's picture."""

from dataclasses import dataclass, replace

from edge_vla_common.types.scene import Entity, Mask, Picture


@dataclass(eq=False)
class Track:
    """What the tracker remembers about one entity.

    Attributes:
        entity: As it was last reported.
        picture_visibility: Its visible fraction when its picture was taken.
        last_view: The last camera image that showed it, and its mask there.
        was_held: Whether the gripper has held it since it was last seen.
        misses: Updates since its place was found empty. If not 0, the entity is not reported.
    """

    entity: Entity
    picture_visibility: float
    last_view: tuple[Picture, Mask] | None = None
    was_held: bool = False
    misses: int = 0

    def update(self, detection: Entity, *, renew_picture: bool = False) -> None:
        """Copy a detection's geometry. The picture is a cache key, so it is rarely replaced."""
        was_partial = self.picture_visibility <= 0.995
        is_clearer = detection.visible_fraction > min(self.picture_visibility + 0.05, 0.995)
        if renew_picture or (was_partial and is_clearer):
            self.entity = replace(detection, id=self.entity.id)
            self.picture_visibility = detection.visible_fraction
        else:
            self.entity = replace(detection, id=self.entity.id, picture=self.entity.picture)
