"""A disk that is full, for this process alone."""

import resource
from contextlib import contextmanager


@contextmanager
def disk_full_at(size):
    """The system refuses to let any file of this process grow past `size`."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
