"""What a writer can spell."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path

from tokenizers import Tokenizer

from summbot.models import runtime
from summbot.models.search import Settings


def _decoded(tokenizer: Tokenizer, tokens: Sequence[int]) -> str:
    # Pegasus writes <n> between sentences.
    return " ".join(tokenizer.decode(list(tokens)).replace("<n>", " ").split())


def character_test(tokenizer: Tokenizer) -> Callable[[str], bool]:
    """Whether a character survives the vocabulary unchanged. Of white space, only a space does."""

    @lru_cache(maxsize=4096)
    def survives(character: str) -> bool:
        text = f"a{character}a"
        return _decoded(tokenizer, tokenizer.encode(runtime.tokenizable(text, 1)).ids) == text

    return survives


class Vocabulary:
    """All that can be known of a model without its weights."""

    def __init__(self, folder: Path) -> None:
        manifest = runtime.read_manifest(folder)
        self.identity: str = manifest["identity"]
        self.follows_instructions: bool = manifest["follows_instructions"]
        self._positions: int = manifest["positions"]
        self._settings = Settings(**manifest["settings"])
        self._tokenizer = runtime.open_tokenizer(folder, self._positions)
        self._survives = character_test(self._tokenizer)

    def knows(self, character: str) -> bool:
        return self._survives(character)

    def _read(
        self, prompts: Sequence[str], max_tokens: int | Sequence[int], candidates: int
    ) -> tuple[list[list[int]], list[int]]:
        """Each prompt's tokens, and the most that may be written for it."""
        limits = [max_tokens] * len(prompts) if isinstance(max_tokens, int) else max_tokens
        if min([candidates, *limits]) < 1:
            raise ValueError("max_tokens and candidates must be at least 1")
        return [self._encode(prompt) for prompt in prompts], [min(limit, self._positions) for limit in limits]

    def _encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(runtime.tokenizable(text, self._positions)).ids)

    def _decode(self, tokens: Sequence[int]) -> str:
        return _decoded(self._tokenizer, tokens)
