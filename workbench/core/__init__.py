"""What every topic shares: privacy profiles, input checks, root finding and secure noise."""

from workbench.core.errors import InputError
from workbench.core.formatting import Kind
from workbench.core.profile import PrivacyProfile

__all__ = ["InputError", "Kind", "PrivacyProfile"]
