"""Errors that no signature knows."""

_DOING = ("draw", "load", "resolve", "decode", "verify", "submit", "look up", "reserve")
_THINGS = ("tipset", "beacon entry", "actor state", "ticket", "vanilla proof", "lease", "manifest")
_TROUBLES = ("not found", "stale epoch", "bad varint", "quorum lost", "upstream said 502", "EOF")
_GPU = (
    "Unable to determine the device handle for GPU 0000:{n:02x}:00.0: GPU is lost.",
    "nvidia-smi did not answer within 3 s",
    "[GPU requires reset], [N/A], [N/A]",
    "ERR! code {n}",
    "",
)


def error(chance):
    doing, thing, trouble = map(chance.choice, (_DOING, _THINGS, _TROUBLES))
    return f"failed to {doing} {thing} {chance.getrandbits(24):x}: {trouble}"


def lost_gpu(chance):
    return chance.choice(_GPU).format(n=chance.randrange(256))
