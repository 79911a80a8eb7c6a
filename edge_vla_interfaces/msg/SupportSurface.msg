# A level surface that entities can rest on. Metres, in the scene's frame.

string name
float64 z
float32[] outline         # Boundary from above: x, y, x, y, ... Empty if it is unbounded.
Solid[] solids            # What holds it up or walls it in, in the scene's frame. May be empty.
