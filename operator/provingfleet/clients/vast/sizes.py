"""Bounds the memory that parsing JSON will take, before it is parsed.

A limit on bytes is not enough: the three bytes of `{},` become an object of over 70 bytes.
"""


def holds_more(data: bytes, *, containers: int, values: int) -> bool:
    """Whether it has more objects and lists, or more values, than these.

    Brackets and commas within strings are counted too, so the limits need room to spare.
    """
    return data.count(b"{") + data.count(b"[") > containers or data.count(b",") > values
