"""The geometry of a push, seen from above: where the fingers touch, and which way is free."""
