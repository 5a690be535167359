import pytest
from hypothesis import given
from hypothesis import strategies as st

from provingfleet.api.text import clean, one_line, redact


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("\x1b[1;31mred\x1b[0m \x9b2Jx", "red x"),
        ("\x1b]8;;http://a\x1b\\link\x1b]0;title\x07\x1bc", "link"),
        ("a\0\x08\r\x7f\u202e\u2066\u200b\ud83d\U000e0041b", "ab"),
        ("Zürich 東京\n\tnext", "Zürich 東京\n\tnext"),
    ],
)
def test_clean_keeps_only_what_can_be_read(text: str, expected: str) -> None:
    assert clean(text) == expected


def test_a_secret_behind_a_stray_escape_is_still_hidden() -> None:
    assert redact(clean("is \x1bc0rrect-h0rse"), ["c0rrect-h0rse"]) == "is [redacted]"


def test_one_line_folds_and_marks_a_cut() -> None:
    assert one_line(" a\r\nb\t\x1b[0m c\rd ", 7) == "a b c d"
    assert one_line("abcdefgh", 5) == "abcd…"


@given(st.text(st.characters(exclude_categories=()) | st.just("\x1b")), st.integers(0, 30))
def test_any_text_becomes_one_short_line(text: str, limit: int) -> None:
    line = one_line(text, limit)
    assert len(line) <= limit
    assert len(line.splitlines()) <= 1
    assert clean(line).encode().decode() == line


@pytest.mark.parametrize(
    ("secret", "shown"),
    [
        ("hunter22\n", "hunter22"),
        ("hunter22", "hunt\x1b[0mer22"),
        ("a b/c+d", "a%20b%2Fc%2Bd"),
        ("first line of it\nsecond line of it", "second line of it"),
        ("postgres://curio:p%40ssw0rd@db/curio", "p@ssw0rd"),
        ("host=db password='two words' user=curio", "two words"),
    ],
)
def test_a_known_secret_is_hidden_in_each_form(secret: str, shown: str) -> None:
    assert redact(f"saw {shown} here", [secret, ""]) == "saw [redacted] here"


@pytest.mark.parametrize(
    "text",
    [
        "postgres://curio:s3cr3tvalue@db:5433/x",
        "CURIO_DB_PASSWORD=s3cr3tvalue",
        '{"api_key": "a s3cr3tvalue"}',
        "Authorization: Bearer s3cr3tvalue",
        "curio --db-password s3cr3tvalue run",
        "eyJhbGciOiJIUzI1NiJ9.eyJBbGxvdyI6W119.s3cr3tvalue:/ip4/10.0.0.1",
        "sk-0123456789s3cr3tvalue",
        "-----BEGIN OPENSSH PRIVATE KEY-----\ns3cr3tvalue",
    ],
)
def test_an_unknown_secret_is_hidden_by_its_shape(text: str) -> None:
    assert "s3cr3tvalue" not in redact(text, ())


def test_ordinary_text_is_left_alone() -> None:
    text = "task-0123456789abcdefgh at http://127.0.0.1:9821/status: 1 of 12 tokens"
    assert redact(text, ["1"]) == text
