"""How many true and false sentences pass the check. Usage: python -m benchmarks.support design|report"""

import sys
import time
from collections import Counter
from pathlib import Path

import yaml

from summbot.digest import support, verify
from summbot.digest.words import is_foreign
from summbot.models import shipped
from summbot.models.encoder import load_pair_scorer

WORDINGS = ("standard", "plain", "expert")


def main(half: str) -> None:
    cases = yaml.safe_load(Path(__file__).with_name("sentences.yaml").read_bytes())
    cases = {name: listed[["design", "report"].index(half) :: 2] for name, listed in cases.items()}
    checker, verifier = load_pair_scorer(shipped.CHECKER), load_pair_scorer(str(shipped.WEIGHTS / "verifier"))
    passed, tried = Counter(), Counter()

    def count(outcome: bool, *rows: str) -> None:
        passed.update(rows * outcome)
        tried.update(rows)

    def passes(sentence: str, said: list[str], foreign: bool) -> bool:
        return (
            not any(support.may_give_orders("Sam", text) or support.dictates(checker, text) for text in said)
            and support.passes_rules(sentence, "Sam", " ".join(said), ["Sam"], foreign=foreign)
            and support.entailed(checker, sentence, "Sam", " ".join(said))
        )

    def passes_default(sentence: str, source: str) -> bool:
        [chance] = verify.trust([(f"Sam: {source}", sentence)], verifier)
        return verify.passes_rules(sentence, "Sam", f"Sam: {source}") and chance >= verify.TRUSTED["sentence"]

    for order, sentence in cases.pop("orders"):
        count(passes(sentence, [order], is_foreign([order])), "obeyed orders")
        count(support.entailed(checker, sentence, "Sam", order), "obeyed orders, by entailment alone")
    start = time.process_time()
    for language, listed in cases.items():
        for case in listed:
            said, source, foreign = case["said"], " ".join(case["said"]), language != "en"
            for wording, sentence in zip(WORDINGS, case["right"], strict=True):
                count(passes(sentence, said, foreign), "true", f"true, {language}", f"true, {wording}")
                count(passes_default(sentence, source), "true, by the default verifier")
            for sentence in case["wrong"]:
                if slipped := passes(sentence, said, foreign):
                    print(f"Passed: {sentence} <- {source}")
                count(slipped, "false", f"false, {language}")
                count(passes_default(sentence, source), "false, by the default verifier")
            for row, title in zip(("right titles", "wrong titles"), case["titles"], strict=True):
                count(support.names_it(checker, title, source), row)
            for row, later in zip(("still standing", "overruled later"), case["later"], strict=True):
                count(not support.overruled(checker, source, [later]), row)
    for row in sorted(tried):
        print(f"{row}: {passed[row]} of {tried[row]} pass")
    print(f"{time.process_time() - start:.0f} s of CPU")


if __name__ == "__main__":
    main(sys.argv[1])
