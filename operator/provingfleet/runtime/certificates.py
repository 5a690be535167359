"""The webhook's certificate and its authority: what to keep and what to issue anew. No I/O."""

import ipaddress
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

BUNDLE, AUTHORITY_KEY, CERTIFICATE, KEY = "ca.crt", "ca.key", "tls.crt", "tls.key"

_AUTHORITY_LIFE, _AUTHORITY_MARGIN = timedelta(days=3650), timedelta(days=365)
_LEAF_LIFE, _LEAF_MARGIN = timedelta(days=90), timedelta(days=30)
_SKEW = timedelta(hours=1)
_PEM = serialization.Encoding.PEM


@dataclass(frozen=True)
class _Pair:
    certificate: x509.Certificate
    key: ec.EllipticCurvePrivateKey

    @property
    def key_pem(self) -> bytes:
        plain = serialization.NoEncryption()
        return self.key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, plain)


def renewed(stored: Mapping[str, bytes], hosts: Collection[str], now: datetime) -> dict[str, bytes]:
    """The Secret's data as it should be; equal to `stored` while that is sound.

    A new authority joins the bundle beside the old one, whose leaf serves on until it is due. So
    the API server trusts an authority before it meets a leaf of it.
    """
    trusted = [each for each in _certificates(stored, BUNDLE) if _lasts(each, now, timedelta(0))]
    authority = _pair(stored, BUNDLE, AUTHORITY_KEY)
    if not authority or not _lasts(authority.certificate, now, _LEAF_LIFE):
        authority = _issue_authority(now)
        trusted = [authority.certificate, *trusted[:1]]
    leaf = _pair(stored, CERTIFICATE, KEY)
    if not leaf or not _serves(leaf.certificate, trusted, hosts, now):
        leaf = _issue_leaf(authority, hosts, now)
    if not _lasts(authority.certificate, now, _AUTHORITY_MARGIN):
        authority = _issue_authority(now)
        trusted = [authority.certificate, trusted[0]]
    return {
        BUNDLE: b"".join(each.public_bytes(_PEM) for each in trusted),
        AUTHORITY_KEY: authority.key_pem,
        CERTIFICATE: leaf.certificate.public_bytes(_PEM),
        KEY: leaf.key_pem,
    }


def expiry(data: Mapping[str, bytes]) -> datetime:
    return x509.load_pem_x509_certificate(data[CERTIFICATE]).not_valid_after_utc


def _certificates(stored: Mapping[str, bytes], name: str) -> list[x509.Certificate]:
    try:
        return x509.load_pem_x509_certificates(stored.get(name, b""))
    except (ValueError, x509.InvalidVersion):
        return []


def _pair(stored: Mapping[str, bytes], certificate_name: str, key_name: str) -> _Pair | None:
    with suppress(ValueError, TypeError, IndexError, UnsupportedAlgorithm):
        certificate = _certificates(stored, certificate_name)[0]
        key = serialization.load_pem_private_key(stored.get(key_name, b""), None)
        matches = key.public_key() == certificate.public_key()
        if matches and isinstance(key, ec.EllipticCurvePrivateKey):
            return _Pair(certificate, key)
    return None


def _lasts(certificate: x509.Certificate, now: datetime, margin: timedelta) -> bool:
    return certificate.not_valid_before_utc <= now < certificate.not_valid_after_utc - margin


def _serves(
    leaf: x509.Certificate, trusted: list[x509.Certificate], hosts: Collection[str], now: datetime
) -> bool:
    for authority in trusted:
        with suppress(ValueError, TypeError, InvalidSignature, x509.ExtensionNotFound):
            leaf.verify_directly_issued_by(authority)
            names = leaf.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
            lasts = _lasts(leaf, now, _LEAF_MARGIN) and _lasts(authority, now, _LEAF_MARGIN)
            return lasts and all(_host_name(host) in names for host in hosts)
    return False


def _issue_authority(now: datetime) -> _Pair:
    key = ec.generate_private_key(ec.SECP256R1())
    name = _subject(f"provingfleet authority {now:%Y-%m-%d %H:%M:%S}")
    usage = x509.KeyUsage(
        key_cert_sign=True,
        digital_signature=False,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        crl_sign=False,
        encipher_only=False,
        decipher_only=False,
    )
    draft = (
        _draft(name, name, key, now, _AUTHORITY_LIFE)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(usage, critical=True)
    )
    return _Pair(draft.sign(key, hashes.SHA256()), key)


def _issue_leaf(authority: _Pair, hosts: Collection[str], now: datetime) -> _Pair:
    key = ec.generate_private_key(ec.SECP256R1())
    issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(authority.key.public_key())
    draft = (
        _draft(_subject("provingfleet"), authority.certificate.subject, key, now, _LEAF_LIFE)
        .add_extension(x509.SubjectAlternativeName(map(_host_name, sorted(hosts))), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(issuer, critical=False)
    )
    return _Pair(draft.sign(authority.key, hashes.SHA256()), key)


def _draft(
    subject: x509.Name,
    issuer: x509.Name,
    key: ec.EllipticCurvePrivateKey,
    now: datetime,
    life: timedelta,
) -> x509.CertificateBuilder:
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(issuer)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - _SKEW)
        .not_valid_after(now + life)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _subject(name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])


def _host_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)
