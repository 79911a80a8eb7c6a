# One thing to do with one entity.

string task               # PLACE, PICK or POINT
string relation           # on, near, in, left_of, right_of, at_place_of or aside; empty unless PLACE
int32[<=2] object_px      # x and y in the camera's image, on the thing named
int32[<=2] target_px      # Empty where there is no target.
uint32 object_id
uint32 target_id          # 0 where there is no target.
string object_name        # What the instruction called it.
string target_name
float64[<=2] spot         # x and y in metres: the goal for at_place_of, or the place to keep clear for aside.
uint32 batch              # Steps with the same number above 0 may be done in any order.
string resume_id          # If set, Ground with this conversation id gives the steps after this one.
string note               # A remark for the user.
