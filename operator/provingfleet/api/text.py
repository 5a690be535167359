"""Makes text from hosts, users and models safe to store and to show."""

import re
from collections.abc import Iterable
from urllib.parse import quote, unquote

REDACTED = "[redacted]"
# Redacting a shorter value would break up ordinary words, and the gaps would give it away.
_SHORTEST_SECRET = 4
_SHORTEST_SECRET_PART = 8

_UNSAFE = re.compile(
    r"(?:\x1b\[|\x9b)[0-?]{0,64}[ -/]{0,8}[@-~]"  # colours and cursor moves
    # Window titles and links.
    r"|(?:\x1b[\]PX^_]|[\x90\x98\x9d-\x9f])[^\x07\x1b\n\x80-\x9f]*(?:\x07|\x1b\\|\x9c)"
    r"|\x1b[ -/]{0,8}[0-~]"
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u061c\u200b-\u200f\u2028-\u202e\u2060-\u206f\ufeff"
    r"\ud800-\udfff\ufffe\uffff\U000e0000-\U000e007f]"
)

# Each pattern's first group is kept and the rest of the match is hidden. Hosts choose the text, so
# every pattern is linear: it starts at a fixed word and its repeats are bounded or cannot fail.
_URL_PASSWORD = re.compile(r"(://[^\s:/@]{0,128}:)([^\s/]{1,256})(?=@)")
_NAMED_VALUE = re.compile(
    r"((?:password|passwd|passphrase|secret|token|(?:api|access|secret|private)[_-]?key)"
    r"\\?[\"']?[ \t]{0,8}[=:][ \t]{0,8})"
    r"(\"[^\"\n]{1,512}\"|'[^'\n]{1,512}'|[^\s,;&]+)",
    re.IGNORECASE,
)
_SHAPES = (
    re.compile(
        r"()-----BEGIN [A-Z ]{0,24}PRIVATE KEY-----.*?(?:-----END [A-Z ]{0,36}-----|\Z)", re.S
    ),
    _URL_PASSWORD,
    re.compile(r"(\bbearer[ \t]{1,8}|authorization:[ \t]{0,8}basic[ \t]{1,8})[\w.~+/=-]{8,}", re.I),
    _NAMED_VALUE,
    re.compile(r"(--(?:[a-z]{1,16}-)?(?:password|token|api-key)[ \t]{1,8})[^\s-]\S*"),
    re.compile(r"()(?<![\w-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*", re.ASCII),
    re.compile(r"()\b(?:sk-|tskey-|gh[pousr]_|github_pat_|xox[abprs]-|AKIA)[\w-]{16,}", re.ASCII),
)


def clean(text: str) -> str:
    """Drops terminal escapes and control, invisible and bidi characters. Newlines and tabs stay."""
    return text if text.isprintable() else _UNSAFE.sub("", text)


def one_line(text: str, limit: int) -> str:
    """Clean text on one line of at most `limit` characters. Redact before cutting with this."""
    if not text.isprintable():
        text = clean(text.replace("\r", " "))
    text = " ".join(text.split())
    return text if len(text) <= limit else (text[: max(limit - 1, 0)] + "…")[:limit]


def redact(text: str, secrets: Iterable[str] = ()) -> str:
    """Clean text without the given values or anything shaped like a secret.

    Cleaning comes first, as it could otherwise join the halves of a secret that was not found.
    """
    text = clean(text)
    forms = {form for secret in secrets for form in _forms(clean(secret).strip())}
    if found := sorted(
        (form for form in forms if form in text), key=lambda form: (-len(form), form)
    ):
        text = re.sub("|".join(map(re.escape, found)), REDACTED, text)
    for shape in _SHAPES:
        text = shape.sub(rf"\1{REDACTED}", text)
    return text


def _forms(secret: str) -> set[str]:
    """A secret as a log may show it: whole, URL-encoded, one line, or the password inside it."""
    forms = {secret, quote(secret, safe="")}
    # A stray escape before a secret takes its first character along when the text is cleaned.
    parts = (secret[1:], *map(str.strip, secret.splitlines()))
    forms.update(part for part in parts if len(part) >= _SHORTEST_SECRET_PART)
    for pattern in (_URL_PASSWORD, _NAMED_VALUE):
        for _, password in pattern.findall(secret):
            forms.update((password.strip("\"'"), unquote(password)))
    return {form for form in forms if len(form) >= _SHORTEST_SECRET}
