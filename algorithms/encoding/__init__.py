"""From cells as a site stores them to the codes and numbers that a job declares."""
