"""Running a program in a private simulator that copies what the camera sees."""
