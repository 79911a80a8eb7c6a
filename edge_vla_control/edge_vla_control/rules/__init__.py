"""A site's hard rules, as the guard and the planner apply them to motion."""
