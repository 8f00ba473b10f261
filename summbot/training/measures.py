"""The automatic figures: how well topics, tags and answers match their labels."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import roc_auc_score

from summbot.chat import Note, Person, Room
from summbot.digest.excerpt import Excerpt
from summbot.digest.interfaces import NoMemo, PairScorer
from summbot.digest.pipeline import Pipeline
from summbot.digest.verify import TRUSTED, trust
from summbot.training.conversations import Conversation, as_written, by_room, questions
from summbot.training.irc import LinkedRoom
from summbot.training.verdicts import Pair

Figures = dict[str, float]


def percent(part: float, whole: float) -> float:
    return round(float(100 * part / whole), 1) if whole else 0.0


def linking(pipeline: Pipeline, rooms: Iterable[LinkedRoom]) -> Figures:
    """One-to-one overlap, and F1 on exactly matched conversations of two or more messages."""
    total: Counter[str] = Counter()
    for room in rooms:
        scored = [
            note
            for note in pipeline.link(room.messages, [])
            if note.message.id in (room.parent or room.topic)
        ]
        _, true = np.unique([room.topic[note.message.id] for note in scored], return_inverse=True)
        _, found = np.unique([note.topic for note in scored], return_inverse=True)
        overlap = np.zeros((true.max() + 1, found.max() + 1), dtype=int)
        np.add.at(overlap, (true, found), 1)
        true_sizes, found_sizes = overlap.sum(axis=1, keepdims=True), overlap.sum(axis=0, keepdims=True)
        total.update(
            messages=len(scored),
            matched=int(overlap[linear_sum_assignment(overlap, maximize=True)].sum()),
            exact=int(((overlap == true_sizes) & (overlap == found_sizes) & (overlap > 1)).sum()),
            conversations=int((true_sizes > 1).sum() + (found_sizes > 1).sum()),
        )
    return {
        "one-to-one": percent(total["matched"], total["messages"]),
        "exact F1": percent(2 * total["exact"], total["conversations"]),
    }


def excerpt_of(pipeline: Pipeline, conversation: Conversation) -> Excerpt:
    return Excerpt(
        tuple(pipeline.reread([Note(message, conversation.id) for message in conversation.chat()]))
    )


def highlights(pipeline: Pipeline, conversations: Sequence[Conversation]) -> Figures:
    """On conversations as labelled. A hit is the very message that the label names."""
    total: Counter[str] = Counter()
    for conversation in conversations:
        excerpt = excerpt_of(pipeline, conversation)
        [topic] = pipeline.summarize([excerpt], NoMemo(), write=False)
        number = {note.message.id: at for at, note in enumerate(excerpt.new)}
        shown = {number[line.source.message] for line in topic.lines}
        owners = dict(conversation.actions or [])
        labels = {
            "decision": conversation.decisions,
            "action": owners,
            "question": conversation.open_questions,
        }
        for mark, labelled in labels.items():
            found = {number[line.source.message] for line in topic.highlights if line.mark == mark}
            total.update({f"{mark} found": len(found), f"{mark} true": len(labelled or [])})
            total[f"{mark} hit"] += len(found.intersection(labelled or []))
        total["owner"] += sum(
            owners.get(number[n.source.message]) == n.owner for n in topic.highlights if n.owner
        )
        for at, name, _ in conversation.requests or []:
            card = pipeline.compose(Room("", ""), [excerpt], [topic], reader=Person(name, name))
            total.update(requests=1, caught=any(number[line.source.message] == at for line in card.for_you))
        kind = "chatter" if conversation.is_chatter else "topics"
        total.update({kind: 1, f"{kind} shown": bool(shown)})
        if conversation.outcome:
            total.update(outcomes=1, quoted=bool(shown.intersection(conversation.outcome)))
        total["stale"] += bool(shown.intersection(conversation.superseded or []) - {conversation.opening})
    figures = {
        "topics shown": percent(total["topics shown"], total["topics"]),
        "chatter shown": percent(total["chatter shown"], total["chatter"]),
        "labelled outcome quoted": percent(total["quoted"], total["outcomes"]),
        "superseded message quoted": percent(total["stale"], total["topics"]),
        "direct requests caught": percent(total["caught"], total["requests"]),
        "right owner of a found action": percent(total["owner"], total["action hit"]),
    }
    for count in ("hit", "found", "true"):
        total[f"decision or action {count}"] = total[f"decision {count}"] + total[f"action {count}"]
    for mark in ("decision", "action", "decision or action", "question"):
        figures[f"{mark} precision"] = percent(total[f"{mark} hit"], total[f"{mark} found"])
        figures[f"{mark} recall"] = percent(total[f"{mark} hit"], total[f"{mark} true"])
    return figures


def verifying(verifier: PairScorer, pairs: Sequence[Pair]) -> Figures:
    scores = np.array(trust([(source, sentence) for source, sentence, _ in pairs], verifier))
    true, passed = np.array([label for _, _, label in pairs]), scores >= TRUSTED["sentence"]
    return {
        "sentences": len(pairs),
        "false": percent((~true).sum(), len(pairs)),
        "AUC": round(roc_auc_score(true, scores), 3),
        "passed": percent(passed.sum(), len(pairs)),
        "false among those passed": percent((passed & ~true).sum(), passed.sum()),
    }


def answers(pipeline: Pipeline, conversations: Sequence[Conversation]) -> dict[str, Figures]:
    """On whole rooms, split into topics by the linker. A room's first questions are terser than its later."""
    totals: dict[str, Counter[str]] = {"first": Counter(), "later": Counter()}
    for name, members in by_room(conversations).items():
        notes = pipeline.link(as_written(name, members).messages, [])
        later = {query for each in members for query, _ in each.questions}
        for query, answering in questions(members):
            cited = {line.source.message for line in pipeline.answer(query, notes).lines}
            total = totals["later" if query in later else "first"]
            if answering:
                total.update(
                    answerable=1, answered=bool(cited), right=bool(cited & answering), cited=len(cited)
                )
            else:
                total.update(unanswerable=1, silent=not cited)
    totals["all"] = totals["first"] + totals["later"]
    return {
        kind: {
            "answerable": total["answerable"],
            "right message cited": percent(total["right"], total["answerable"]),
            "only wrong ones cited": percent(total["answered"] - total["right"], total["answerable"]),
            "messages an answer": round(total["cited"] / max(total["answered"], 1), 1),
            "unanswerable": total["unanswerable"],
            "silent when unanswerable": percent(total["silent"], total["unanswerable"]),
        }
        for kind, total in totals.items()
    }
