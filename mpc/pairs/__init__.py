"""What two members of a committee compute together, with a dealer or without."""
