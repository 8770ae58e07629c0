"""Who the members are, and how they reach each other."""
