"""What all count-based detectors share: cells, counts, releases, scores and explanations."""
