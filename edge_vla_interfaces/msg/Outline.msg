# A simple polygon, seen from above.

float64[] corners         # x, y, x, y, ... in metres.
