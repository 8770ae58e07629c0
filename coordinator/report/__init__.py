"""A job's result as one member may see it, for a terminal or as one self-contained page."""
