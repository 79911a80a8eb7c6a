"""Scores perception and reasoning together on a folder of labelled RGB-D frames."""
