"""What the people in the tests say."""

import random
from itertools import chain, cycle

CERTIFICATE = [
    "The TLS certificate for the api gateway expires on Friday, can someone renew it?",
    "Which certificate, the wildcard certificate on the gateway?",
    "Yes, the wildcard TLS certificate on the gateway load balancer",
    "The certificate renewal was failing because the DNS record for the gateway was stale",
    "Can you fix the DNS record and renew the certificate today?",
    "Done, I renewed the wildcard certificate and it is valid until June",
]
HIRING = [
    "We have two candidates for the designer role and need to hire one this week",
    "The second candidate had the stronger designer portfolio",
    "The interview panel preferred the second candidate too",
    "The references for the second candidate came back fine",
    "Then it is decided: we hire the second candidate for the designer role",
    "I will send the candidate the offer letter tomorrow",
]
LUNCH = [
    "anyone up for lunch?",
    "lunch sounds good",
    "pizza for lunch again",
    "haha",
    "lunch at the usual place",
]


def long_lunch():
    """300 messages with enough in them to pass for a conversation."""
    dice, foods = random.Random(1), ["pizza", "ramen", "tacos", "sushi", "burgers", "curry", "salad"]
    forms = [
        "anyone want {} for lunch?",
        "I had {} yesterday",
        "the {} place on the corner is great",
        "{} again? lol",
        "is the {} truck here today?",
        "lunch at 12:30?",
        "count me in",
        "I'll bring my own lunch today",
    ]
    return [dice.choice(forms).format(dice.choice(foods)) for _ in range(300)]


def turns(people, texts):
    return list(zip(cycle(people), texts))


def interleaved(ben, cy, dee, eli):
    """The certificate's messages are the even ones."""
    return list(chain(*zip(turns([ben, cy], CERTIFICATE), turns([dee, eli], HIRING), strict=True)))


def backlog(ben, cy):
    """Enough for a card."""
    return turns([ben, cy], CERTIFICATE + HIRING[:2])
