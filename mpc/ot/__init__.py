"""Oblivious transfer between two members."""
