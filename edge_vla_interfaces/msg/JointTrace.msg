# How the arm and the fingers really moved, thinned out from the joint states.

string[] joint_names
float64[] stamps_s        # On the ROS clock.
float64[] positions_rad   # One value for each joint, stamp after stamp.
float64[] openings_m      # The gap between the fingers at each stamp.
