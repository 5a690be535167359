"""A program that was written against the released Python interface keeps working."""

from itertools import takewhile
from pathlib import Path

import pytest
import yaml

from tests.support.interface import describe

RELEASED = yaml.safe_load((Path(__file__).parent / "released/interface.yaml").read_text())


def takes_the_same_calls(old, new):
    if old is None or new is None or old.startswith("= "):
        return old == new
    old, new = old.split(), new.split()

    def by_position(words):
        return [word.rstrip("=") for word in takewhile(lambda word: word[0] != "*", words)]

    def required(words):
        return {word for word in words if word[0] != "*" and not word.endswith("=")}

    return (
        by_position(new)[: len(by_position(old))] == by_position(old)
        and {word.rstrip("=") for word in old} - {"*"} <= {word.rstrip("=") for word in new}
        and required(new) <= required(old)
    )


def test_every_released_name_imports_and_takes_its_arguments():
    breaks = []
    for name, members in RELEASED.items():
        try:
            today = describe(name)
        except (ImportError, AttributeError) as error:
            breaks.append(f"{name}: {error}")
            continue
        for member, old in members.items():
            if member not in today:
                breaks.append(f"{name}.{member} is gone")
            elif not takes_the_same_calls(old, today[member]):
                breaks.append(f"{name} {member}({old}) has become ({today[member]})")
    assert not breaks, "\n".join(breaks)


@pytest.mark.parametrize(
    ("new", "same"),
    [
        ("a b= * c", True),
        ("a= b= d= * e= c", True),
        ("a b= c=", True),
        ("z b= * c", False),
        ("a b * c", False),
        ("a d= b= * c", False),
        ("a * b= c", False),
        ("a b= * c d", False),
        ("a b=", False),
        ("async a b= * c", False),
        (None, False),
    ],
)
def test_what_counts_as_a_break(new, same):
    assert takes_the_same_calls("a b= * c", new) == same
