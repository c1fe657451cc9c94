"""What a fitted equation knows about its own uncertainty."""

from msgspec import Struct


class Inference(Struct, frozen=True, forbid_unknown_fields=True):
    """Plain data, saved with the model."""
