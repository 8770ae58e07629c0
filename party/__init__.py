"""A site's node."""
