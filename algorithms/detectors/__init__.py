"""Count-based detectors, one to a file."""
