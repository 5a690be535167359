"""Which rentals are backends, and what the gateway is told of them."""

import pytest

from provingfleet.api.fleet_spec import Proof
from provingfleet.api.gateway import Backend, OwnBackend
from provingfleet.api.grant import Quote, State
from provingfleet.api.instance import CuzkBackend, InstanceStatus, Phase, SshAddress
from provingfleet.api.vast import Endpoint
from provingfleet.api.worker import SshTarget
from provingfleet.policy.dispatch.roster import roster
from provingfleet.sandbox.virtual_time import EPOCH
from tests.support.fleets import make_fleet, make_instance

QUOTE = Quote(
    machine_id=1,
    gpu_name="RTX 4090",
    num_gpus=1,
    ram_gib=256,
    disk_gb=80,
    dollars_per_hour=0.5,
    stopped_dollars_per_hour=0.01,
    proofs_per_hour=45,
    dollars_per_proof=0.01,
)
CUZK = CuzkBackend(proofs=[Proof.POREP], ssh=[SshAddress(host="192.0.2.1", port=22)])


def rental(fleet="mainnet", **changes):
    status = InstanceStatus(vast_id=7, host_key="key", cuzk=CUZK, machine=QUOTE)
    return make_instance("a", fleet).but(status=status.but(**changes))


def only(instance):
    [backend] = roster([], [instance], []).backends
    return backend


def test_a_rental_is_dialled_with_its_pinned_key():
    assert only(rental()) == Backend(
        name="vast-7",
        proofs=(Proof.POREP,),
        vast_id=7,
        fleet="mainnet",
        ssh=SshTarget((Endpoint("192.0.2.1", 22),), "key"),
        proofs_per_hour=45,
    )


@pytest.mark.parametrize(
    "changes",
    [
        {"fleet": None},
        {"phase": Phase.DESTROYED},
        {"cuzk": None},
        {"cuzk": CUZK.but(ssh=[])},
        {"vast_id": None},
        {"host_key": None},
    ],
)
def test_what_is_no_backend(changes):
    assert roster([], [rental(**changes)], []).backends == ()


def test_a_cordon_or_a_granted_removal_cordons():
    assert only(rental(cordoned_at=EPOCH)).cordoned
    assert only(rental(granted_state=State.STOPPED)).cordoned


def test_the_rate_is_never_the_hosts_word():
    assert only(rental(benchmark_proofs_per_hour=5)).proofs_per_hour == 45
    assert only(rental(measured_proofs_per_hour=60)).proofs_per_hour == 60
    assert only(rental(measured_proofs_per_hour=6000)).proofs_per_hour == 45


def test_fleets_rentals_and_own_backends_decide_what_is_served():
    snap = make_fleet(worker={"mode": "Cuzk", "proofs": ["Snap"]})
    mine = OwnBackend(name="mine", address="gpu:9820", proofs_per_hour=30)
    assert roster([make_fleet()], [], []).served == set()
    assert roster([snap], [], []).served == {Proof.SNAP}
    assert roster([snap], [rental(host_key=None)], []).served == set(Proof)
    found = roster([], [], [mine])
    assert found.served == {Proof.POREP}
    assert [(b.address, b.proofs_per_hour) for b in found.backends] == [("gpu:9820", 30)]
