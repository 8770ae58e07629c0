"""Differentially private clustering."""
