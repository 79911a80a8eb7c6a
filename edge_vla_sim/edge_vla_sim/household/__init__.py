"""The suite `household`: tasks with scanned everyday objects, in layouts drawn from a seed."""
