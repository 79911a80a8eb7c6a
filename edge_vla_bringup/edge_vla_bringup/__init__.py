"""Launch files, parameters, the lifecycle manager and the portable runner."""
