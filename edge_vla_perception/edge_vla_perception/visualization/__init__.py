"""The annotated image and the RViz markers."""
