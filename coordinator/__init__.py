"""Launches a job, follows it and reports."""
