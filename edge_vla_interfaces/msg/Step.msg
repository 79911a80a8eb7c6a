# One thing to do with one entity.

string task               # PLACE, PICK or POINT
string relation           # Empty unless PLACE. With a target: on, in, near, left_of, right_of,
                          # in_front_of, behind or between. Otherwise: at_place_of, aside, region,
                          # direction, in_place or at. The last four, and between, need an area.
int32[<=2] object_px      # x and y in the camera's image, on the thing named
int32[<=2] target_px      # Empty where there is no target.
uint32 object_id
uint32 target_id          # 0 where there is no target.
string object_name        # What the instruction called it.
string target_name
float64[<=2] spot         # x and y in metres: the goal for at_place_of, or the place to keep clear for aside.
uint32 batch              # Steps with the same number above 0 may be done in any order.
string resume_id          # If set, Ground with this conversation id gives the steps after this one.
string fallback_id        # If set and this step fails, Ground with this conversation id gives the steps
                          # that replace it and all later ones.
uint32[] protected_ids    # The entities that the instruction forbids moving, even to uncover the object.
string note               # A remark for the user.

# Where the object's centre must end: inside an odd number of these outlines. The axes are the base
# frame's. With a relation that has a target, the origin is that target's centre.
Outline[] area
float64[] preferred       # x, y, x, y, ... in the area's frame. The object goes as near one as it can.
Outline[] avoid           # In the base frame. The object's footprint must overlap none of them.
float64[<=1] gap          # Metres between the footprints of the object and the target beside it.
float64[<=1] turn         # Radians, counter-clockwise from above. Empty if any heading will do.
uint32 second_target_id   # The other target of between.
string place_name         # The words for the place, where relation and target do not say it all.
string surface            # The support surface to end on. Empty for the one that the relation implies.
bool push                 # Push the object along its support instead of lifting it.
