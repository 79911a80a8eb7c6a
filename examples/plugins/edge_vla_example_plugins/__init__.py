"""One small plug-in for each extension point of Edge-VLA."""
