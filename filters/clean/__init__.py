"""Take the noise out of raw text, and reject what is no usable sentence."""

from caifeng.filters.clean.cleaner import Clean, Cleaned
from caifeng.filters.clean.personal import mask

__all__ = ["Clean", "Cleaned", "mask"]
