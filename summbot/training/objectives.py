"""What `adapt` can aim at. The command line lists these without loading torch."""

from enum import StrEnum


class Objective(StrEnum):
    RECONSTRUCTION = "reconstruction"
    PARTIAL = "partial"
    COSUMMARY = "cosummary"
    MATCHING = "matching"
    FLUENCY = "fluency"
    GAP_SENTENCES = "gap-sentences"


DEFAULT_OBJECTIVE = Objective.PARTIAL  # Judged best, by less than the noise.
