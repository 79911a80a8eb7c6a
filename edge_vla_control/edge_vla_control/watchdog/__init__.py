"""The process that brakes the arm if the control node dies or freezes during a motion."""
