"""A tunnel's spec with keys that parse. No server knows them."""

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
)

_KEY = Ed25519PrivateKey.generate()
PRIVATE_KEY = _KEY.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption()).decode()
PUBLIC_KEY = _KEY.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode()


def tunnel(*ports, **fields):
    forwards = [
        {"localPort": port, "host": f"10.0.0.{number}", "port": port}
        for number, port in enumerate(ports or (5433, 9042), 1)
    ]
    return {
        "host": "jump.example.com",
        "user": "prover",
        "keySecretRef": {"name": "tunnel", "key": "key"},
        "hostKey": f"{PUBLIC_KEY} root@jump\n",
        "forwards": forwards,
        **fields,
    }
