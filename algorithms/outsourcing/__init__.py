"""Jobs on tables that their owners have split between two servers."""
