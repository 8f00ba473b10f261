"""The weights that come with summbot, and the public models that they build on."""

from pathlib import Path

WEIGHTS = Path(__file__).parents[1] / "weights"
MEANING = "sentence-transformers/all-MiniLM-L6-v2"
WRITER_BASE = "google/flan-t5-base"
VERIFIER_BASE = "cross-encoder/nli-MiniLM2-L6-H768"
FINDER_BASE = "deepset/roberta-base-squad2"
CHECKER = "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7"  # Of a larger model's sentences.
