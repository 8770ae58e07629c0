"""Distances between records, and nearest neighbours among them."""
