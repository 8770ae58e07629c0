"""Private set intersection: the ids that every party holds, and no others."""
