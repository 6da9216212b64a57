"""What the user states about a table: who is protected, and what causes what."""

from fairtwin.assumptions.stated import Assumptions

__all__ = ["Assumptions"]
