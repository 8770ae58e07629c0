"""One module for each kind of job. Each has `terms`, for the plan, and `run`."""
