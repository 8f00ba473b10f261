"""A small distilled writer: a Transformer encoder, and an LSTM decoder that copies whole words.

Its folder is a LoRA adapter for the encoder, with two more files.
"""

from enum import StrEnum

DESCRIPTION = "student.json"
DECODER = "student.safetensors"


class Variant(StrEnum):
    """Of the diversity mechanism."""

    NONE = "none"
    D1 = "d1"
    D2 = "d2"
    SD1 = "sd1"
    SD2 = "sd2"


DEFAULT_VARIANT = Variant.SD1  # It repeats itself least.
