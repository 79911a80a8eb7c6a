# Where a goal's time went, in seconds on the wall clock.

float64 perception_s
float64 reasoning_s
float64 planning_s
float64 motion_s
float64 verification_s
float64 total_s
