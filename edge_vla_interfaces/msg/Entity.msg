# One physical thing in a scene. Metres, in the scene's frame.

uint32 id                 # From 1. It stays the same when the entity is moved or hidden.
string kind               # card (flat), container (hollow) or object (neither)
geometry_msgs/Pose pose   # Centre and orientation of its bounding box.
geometry_msgs/Vector3 size
float32[] footprint       # Convex outline from above: x, y, x, y, ... counter-clockwise.
float32[] points          # Points on the visible surface: x, y, z, x, y, z, ...
Solid[] collision_solids  # In the entity's own frame. If empty, control derives them.
string surface            # Name of its support surface; empty for the scene's first.
uint32 support_id         # The entity that it rests on or in; 0 if it rests on the surface.
float32 visible_fraction  # 0 for an entity that is remembered but hidden.
string view               # Name of the camera that pixel and mask refer to; empty for the main one.
int32[2] pixel            # x and y of a pixel well inside it.
int32[2] mask_origin      # x and y of the mask's top left corner in that camera's image.
sensor_msgs/Image mask    # mono8, non-zero on the visible part.
sensor_msgs/Image picture # rgba8: its best unobstructed view, opaque on the entity itself.
