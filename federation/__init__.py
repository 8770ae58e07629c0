"""Who the members are, and how they reach each other."""

import os

# gRPC would print a line of its own beside each failed handshake that `reach` explains.
os.environ.setdefault("GRPC_VERBOSITY", "ERROR")
