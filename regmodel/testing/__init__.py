"""Contract tests for a rule, a loss and a backend. A broken promise is an AssertionError."""

from regmodel.testing.backends import check_backend
from regmodel.testing.enumeration import example_table
from regmodel.testing.losses import check_loss
from regmodel.testing.rules import check_rule

__all__ = ["check_backend", "check_loss", "check_rule", "example_table"]
