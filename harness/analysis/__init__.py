"""What a fit means: effects, comparisons and checks, worked out once from any backend's draws."""

from harness.analysis.findings import analyse, rehearse
from harness.analysis.requests import read_requests

__all__ = ["analyse", "read_requests", "rehearse"]
