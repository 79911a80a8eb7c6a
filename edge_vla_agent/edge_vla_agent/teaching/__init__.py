"""Things that a user teaches by showing them or by photographs, and finding them in a scene."""
