"""Which quotes and figures of a model's text are marked."""

from random import Random

import pytest

from provingfleet.advisor.grounding import MARK, Facts, Marker, check

LOG = "cuzk[812]: CUDA error 700: an illegal memory access, at 0.25 of the run"
FACTS = Facts(
    {"days": [{"day": "2027-01-05", "dollars": {"total": 1234.567}, "proofs": 9120}]},
    {"at": "2027-01-05T09:41:07Z", "instance": "mainnet-x7k2p", "gpu": "2x RTX 4090"},
    {"utilisation": 0.873, "dollars_per_proof": 0.00742, "age": "1h30m", "ready": True},
    {"limits": {"maxDollarsPerHour": 12}, "why": {"data": "It cost $0.45/h, 20% more."}},
    LOG,
)
HELD = [
    "It cost $1,234.57, about $1235 or $1.2k, for 9,120 proofs at $0.0074.",
    "The cap is 12 dollars, and it cost USD 0.45 or 45 cents, 20% more.",
    "It was used 87% of the time, or 87.3 percent.",
    "On 2027-01-05 at 09:41, or Jan 5 at 9:41:07, or 5th January 2027.",
    "mainnet-x7k2p has 2x RTX 4090 and is 1h30m old.",
    'The log says "CUDA error 700: an illegal  memory access."',
    "It's the host\u2019s fault: \u201ccuda error 700 ... memory access\u201d, `mainnet-x7k2p`.",
    "Raise `spec.limits.maxDollarsPerHour`, or run `kubectl proving diagnose mainnet-x7k2p`.",
    f"7. First\n8) Second\n> {LOG}\n```text\n{LOG}\nkubectl get pf\n```\nDone.",
]
INVENTED = [
    ("It cost $1,243.57 in all.", ["$1,243.57"]),
    ("It cost $9,120 or 9120 dollars.", ["$9,120", "9120 dollars"]),
    ("That is 12% more, and 41 proofs, on 1 machine less than 7.", ["12%", "41", "7"]),
    ("It cost $0.01 a proof.", ["$0.01"]),
    ("On 2027-01-06 at 09:42, or Jan 6.", ["2027-01-06", "09:42", "Jan 6"]),
    ("Destroy mainnet-b4n9q now.", ["mainnet-b4n9q"]),
    ("Run `kubectl proving destroy mainnet-b4n9q` now.", ["mainnet-b4n9q"]),
    ('It says "GPU has fallen off the bus" here.', ['"GPU has fallen off the bus"']),
    ("It says 'CUDA error 70' here.", ["'CUDA error 70'"]),
    ('It says "memory access ... CUDA error".', ['"memory access ... CUDA error"']),
    ('It says "out of memory\nand no more.', ['"out of memory']),
    ("Set `spec.limits.turbo`, to `9`.", ["`spec.limits.turbo`", "`9`"]),
    ("> Xid 79\n```\nkernel panic\n```\nand so on", ["Xid 79", "kernel panic"]),
    ("It cost $77\u200b7 or $8\x1b[0m88.", ["$777", "$888"]),
]


@pytest.mark.parametrize("text", HELD)
def test_what_was_shown_passes_unchanged(text):
    assert check(text, FACTS) == (text, [])


@pytest.mark.parametrize(("text", "claims"), INVENTED)
def test_what_was_not_shown_is_marked_where_it_stands(text, claims):
    marked, found = check(text, FACTS)
    assert [each.text for each in found] == claims
    assert marked.count(MARK) == len(claims)
    assert all(f"{each} {MARK}" in marked for each in claims)


def test_the_result_is_the_same_however_the_text_arrives():
    chance = Random(0)
    texts = [*HELD, *(text for text, _ in INVENTED), "a \x1b]0;a new title here\x07 b c d"]
    for _ in range(200):
        text = chance.choice(" \n").join(chance.sample(texts, 3))
        marker, shown, at = Marker(FACTS), "", 0
        while at < len(text):
            size = chance.randint(1, 9)
            shown, at = shown + marker.feed(text[at : at + size]), at + size
        assert (shown + marker.finish(), marker.unfounded) == check(text, FACTS)
        assert "\x1b" not in shown


def test_words_are_shown_before_their_line_ends():
    assert Marker(FACTS).feed("It cost $5 more than the cap") == f"It cost $5 {MARK} more "
