"""Words, and what they give away without a model: content, small talk, language."""

import re
from collections.abc import Iterable
from functools import lru_cache

import snowballstemmer

URL = re.compile(r"\b(?:https?://|www\.)[^\s<>\"`]*[^\s<>\"`.,;:!?)\]']", re.IGNORECASE)
CODE = re.compile(r"```.*?```|`[^`\n]+`", re.DOTALL)
MENTION = re.compile(r"(?<![\w.])@\w(?:[\w.-]*\w)?")
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, kana and Han: each character counts as a word.
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+(?:'[^\W_]+)?")


def wordset(listing: str) -> frozenset[str]:
    return frozenset(listing.split())


FUNCTION_WORDS = wordset(
    """a about after again all already also am an and any anybody anyone are arent as at be because been
    before being both but by can cannot cant could couldnt did didnt do does doesnt doing dont each else
    even for from get gets getting got had has hasnt have havent having he her here heres him his how i id
    if ill im in into is isnt it its ive just let lets like may me might more much my no nor not now of
    off on one only or other our ours out over please really she should shouldnt so some someone something
    still such than that thats the their them then there theres these they theyre this those though to too
    u up ur us very was wasnt we well were werent weve what whats when where whether which while who whos
    why will with wont would wouldnt yet you youd youll your youre yours youve"""
)
_PLEASANTRIES = wordset(
    """afternoon ah aha alright amazing awesome back brb bye cheers congrats congratulations cool day
    evening everybody everyone folks friday g2g gm gn good goodbye goodnight great guys ha haha hahaha
    happy heh hehe hello hey heya hi hiya hm hmm hmmm howdy k kk later lmao lol lot love monday morning
    nice night np oh ok okay omg people perfect ppl rofl see sounds sup sure sweet team thank thanks thanx
    thx ty ugh weekend welcome wow xd ya yall yay yea yeah yep yes yo yup 1"""
)
_PLEASANT_ONLY_IN_GREETINGS = wordset(
    "back day evening friday later monday morning night weekend afternoon 1"
)


@lru_cache(maxsize=4096)
def words(text: str) -> tuple[str, ...]:
    """Lower case and without apostrophes, so that "don't" is "dont"."""
    return tuple(word.replace("'", "") for word in _WORD.findall(text.casefold().replace("’", "'")))


def length(text: str) -> int:
    """How long a text reads, in words."""
    return len(text.split()) + len(re.findall(f"[{_UNSPACED}]", text)) // 2


@lru_cache(maxsize=32_768)
def stem(word: str) -> str:
    return str(snowballstemmer.stemmer("english").stemWord(word[:40]))  # A stemmer is not thread-safe.


@lru_cache(maxsize=4096)
def content(text: str) -> frozenset[str]:
    """The stems that carry a text's subject."""
    idle = _PLEASANTRIES - _PLEASANT_ONLY_IN_GREETINGS
    return frozenset(stem(word) for word in words(text) if word not in FUNCTION_WORDS and word not in idle)


def is_pleasantry(text: str) -> bool:
    """A greeting, thanks, laughter or bare assent: nothing to tell by itself."""
    said = set(words(MENTION.sub("", text.replace("+1", "")))) - wordset(
        "all you so much a have there to too the"
    )
    return said <= _PLEASANTRIES and not (said and said <= _PLEASANT_ONLY_IN_GREETINGS - {"morning"})


def is_bare_link(text: str) -> bool:
    return bool(URL.search(text)) and not content(MENTION.sub("", URL.sub("", text)))


def asserts(phrase: str) -> bool:
    """A title should only name its subject: a claim may have been doubted where it was cut from."""
    return not wordset("is are was were will has have").isdisjoint(words(phrase))


def is_foreign(texts: Iterable[str]) -> bool:
    """Whether prose is in another language than English, the only one that the models write."""
    prose = MENTION.sub("", URL.sub("", CODE.sub("", " ".join(texts)[:2000])))
    said = [word for word in words(prose) if word.isalpha()]
    telling = sum(word in FUNCTION_WORDS or word in _PLEASANTRIES for word in said if len(word) > 2)
    if telling >= 0.15 * len(said):
        return False
    if sum(not word.isascii() for word in said) > len(said) / 2:
        return True
    scores = _languages(prose)
    return max(scores.values()) - scores["en"] > 12  # Terse English loses by a few nats at most.


def language(text: str) -> str:
    """The likeliest, as an ISO 639 code."""
    return next(iter(_languages(text)))


def _languages(text: str) -> dict[str, float]:
    import py3langid  # Loading it takes longer than a small file does, and English seldom gets here.

    return {code: float(score) for code, score in py3langid.rank(text)}
