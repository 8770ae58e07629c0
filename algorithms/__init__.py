"""What a job means: its schema, its plan, its detectors and its protocols."""
