"""Write text with a T5, Pegasus or BART checkpoint."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from summbot.models import runtime
from summbot.models.cache import converted
from summbot.models.checkpoints import resolve_preset
from summbot.models.decoding import Decoding
from summbot.models.search import Search
from summbot.models.student.writer import Student
from summbot.models.vocabulary import Vocabulary

if TYPE_CHECKING:
    from summbot.models.gpu import TorchWriter

# The decoder's memory grows with the batch's prompt tokens and with the slots that it will fill.
_BATCH_TOKENS = 8192
# About this many tokens pass through the decoder in the time it takes to read its weights.
_STEP_TOKENS = 12


class Seq2Seq(Vocabulary):
    def __init__(self, folder: Path, threads: int) -> None:
        super().__init__(folder)
        self._encoder = runtime.open_graph(folder / "encoder.onnx", threads)
        self._decoder = runtime.open_graph(folder / "decoder.onnx", threads)

    def generate(
        self, prompts: Sequence[str], *, max_tokens: int | Sequence[int], candidates: int = 1
    ) -> list[list[tuple[str, float]]]:
        """For each prompt, best first: a text and its tokens' mean log-probability.

        One candidate is greedy decoding, and more are a beam search of that width. A prompt is cut
        at the model's position limit, and a text that has not ended by `max_tokens` is cut there.
        `max_tokens` is one number for all the prompts, or one for each.
        """
        sources, limits = self._read(prompts, max_tokens, candidates)
        jobs = list(zip(sources, limits, strict=True))
        searches = [Search(source, self._settings, candidates, limit) for source, limit in jobs]
        sizes = [len(source) + candidates * limit for source, limit in jobs]
        for batch in runtime.batches_by_length(sizes, _BATCH_TOKENS):
            decoding = Decoding(self._encoder, self._decoder, [sources[at] for at in batch], candidates)
            self._finish([searches[at] for at in batch], decoding, candidates)
        return [[(self._decode(tokens), score) for tokens, score in each.results()] for each in searches]

    def _finish(self, searches: list[Search], decoding: Decoding, width: int) -> None:
        while searches:
            wanted = [search.wanted(_STEP_TOKENS // len(searches)) for search in searches]
            answers = decoding.score(wanted, self._settings.choices_needed(width))
            for search, scored in zip(searches, answers, strict=True):
                search.scored.update(scored)
                search.advance()
            for row in reversed(range(len(searches))):
                if searches[row].done:
                    decoding.drop(row)
                    searches[row] = searches[-1]
                    searches.pop()


LocalWriter: TypeAlias = "Seq2Seq | Student | TorchWriter"


def seq2seq_folder(name: str) -> Path:
    return converted(resolve_preset(name), "seq2seq")


def load_seq2seq(name: str, *, threads: int = 0, device: str = "cpu") -> LocalWriter:
    """Load a preset, a hub id, a model folder, a LoRA adapter folder or a distilled student."""
    if device != "cpu":
        from summbot.models.gpu import TorchWriter, require_gpu  # torch takes seconds to import.

        require_gpu()
        return TorchWriter(seq2seq_folder(name), resolve_preset(name), device)
    folder = seq2seq_folder(name)
    return (Student if "student" in runtime.read_manifest(folder) else Seq2Seq)(folder, threads)
