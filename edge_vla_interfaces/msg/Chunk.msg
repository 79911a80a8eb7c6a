# A policy's next steps. Joints are in radians.

string[] joint_names      # The columns of origin_rad and positions_rad. Empty for the robot's order.
float64 observed_s        # The stamp of the state that the policy saw.
float64[] origin_rad      # The joints in that state.
float64 period_s          # Row k is due k + 1 periods after it.
float64[] positions_rad   # Row after row.
bool[] grips              # For each row, whether the fingers are closed on the way there.
