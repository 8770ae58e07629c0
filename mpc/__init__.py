"""Secure multiparty computation. Easy to misuse: programs should run whole jobs instead."""
