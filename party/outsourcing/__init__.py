"""Outsourcing a dataset: what its owner does, and what its two servers keep and enforce."""
