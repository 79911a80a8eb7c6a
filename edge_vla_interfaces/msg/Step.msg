# One thing to do with one entity.

string task               # PLACE, PICK or POINT
string relation           # on, near, in, left_of or right_of; empty where there is no target
int32[<=2] object_px      # x and y in the camera's image, on the thing named
int32[<=2] target_px      # Empty where there is no target.
uint32 object_id
uint32 target_id          # 0 where there is no target.
string object_name        # What the instruction called it.
string target_name
