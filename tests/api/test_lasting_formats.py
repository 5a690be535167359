"""Rentals outlive releases. If one of these values changes, an upgrade loses or rolls a fleet."""

from provingfleet.api.fleet_spec import WorkerSpec
from provingfleet.api.worker import curio_address, curio_name
from provingfleet.policy.instance.labels import Label, mirror_name, parse_label

WORKER = {
    "image": "example/curio-cuzk:1",
    "imagePullSecret": {"name": "registry"},
    "disk": "300Gi",
    "env": [
        {"name": "GREETING", "value": "grüß"},
        {"name": "PASSWORD", "valueFrom": {"secretKeyRef": {"name": "curio", "key": "password"}}},
    ],
    "envFrom": [{"secretRef": {"name": "curio"}}, {"configMapRef": {"name": "tuning"}}],
    "layers": ["snark"],
    "tunnel": {
        "host": "jump.example.com",
        "port": 2222,
        "user": "worker",
        "keySecretRef": {"name": "tunnel", "key": "key"},
        "hostKey": "ssh-ed25519 AAAA",
        "forwards": [{"localPort": 5433, "host": "db", "port": 5433}],
    },
    "preStart": "true\n",
}


def revision(spec):
    return WorkerSpec.model_validate(spec).revision


def test_the_label():
    label = Label("proving", "mainnet", "mainnet-x7k2p")
    text = "provingfleet/proving/mainnet/mainnet-x7k2p"
    assert (str(label), parse_label(text)) == (text, label)


def test_the_names_that_derive_from_a_rentals_id():
    assert mirror_name(7_000_001) == curio_name(7_000_001) == "vast-7000001"
    assert curio_address(27_123_456) == "127.184.243.207:12301"


def test_the_revision_of_a_worker_with_every_field():
    assert {*WORKER, "mode", "proofs"} == {
        field.alias for field in WorkerSpec.model_fields.values()
    }
    assert revision(WORKER) == revision(dict(reversed(WORKER.items()))) == "1fddd8544b"


def test_the_revision_of_the_least_worker_with_or_without_its_defaults():
    least = {"image": "example/curio-cuzk:1"}
    assert revision(least) == revision({**least, "disk": "250Gi", "env": []}) == "3aba04076d"
