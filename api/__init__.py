"""Find outliers in data that several institutions hold and may not pool."""
