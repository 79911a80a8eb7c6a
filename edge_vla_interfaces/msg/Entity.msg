# One thing on the table. Metres, in the frame of its scene.

uint32 id                 # From 1. It lasts through moves and while the thing is covered.
string kind               # card, object or container
geometry_msgs/Pose pose   # Centre of the upright bounding box, turned about z only.
geometry_msgs/Vector3 size
float32[] footprint       # Convex outline from above: x, y, x, y, ... counter-clockwise.
float32[] points          # Samples of the surface seen: x, y, z, x, y, z, ...
uint32 support_id         # What it rests on or in; 0 for the table.
float32 visible_fraction  # 0 for a thing that is remembered but hidden.
int32[2] pixel            # x and y of a pixel well inside it.
int32[2] mask_origin      # x and y of the mask's top left corner in the scene's image.
sensor_msgs/Image mask    # mono8, non-zero on the part in view.
sensor_msgs/Image picture # rgba8: its best unobstructed view, opaque on the thing itself.
