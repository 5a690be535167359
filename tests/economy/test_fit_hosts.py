"""A fleet rents only hosts that can run its worker, under whatever names it asks for them."""

import asyncio

import pytest

from provingfleet.api.fleet_spec import OfferFilters
from provingfleet.policy.market import offers
from provingfleet.policy.market.filter_names import listed_name, unknown_names
from provingfleet.policy.market.rates import MachineStats
from provingfleet.sandbox.vast import FixedMarket, make_offer
from provingfleet.sandbox.virtual_time import EPOCH
from tests.support.economy import ever_rented, held, offer
from tests.support.fleets import CURIO, make_fleet
from tests.support.rig import scenario
from tests.support.vast import client_of, rent, simulated, virtual

UNSTATED = {"cuda": 0, "compute_cap": None, "cpu_arch": None, "gpu_arch": None}
V100 = {"gpu_name": "Tesla V100", "cuda": 13.0}


def turned_down_by(listed, spec):
    verdict = offers.appraise(listed, spec, MachineStats([], EPOCH), EPOCH)
    return verdict.filter if isinstance(verdict, offers.Rejection) else None


async def searched(listed, spec):
    return await client_of(simulated([listed])).search(offers.queries(spec)[0], for_launch=True)


@pytest.mark.parametrize(
    ("host", "filters", "rejection"),
    [
        ({"cuda": 12.8}, {}, None),
        ({"cuda": 12.6}, {}, "minCuda"),
        ({"cuda": 12.6}, {"minCuda": 12.4}, None),
        ({"cuda": 12.2}, {"minCuda": 0}, None),
        ({"cpu_arch": "arm64"}, {}, "cpuArch"),
        ({"gpu_arch": "amd"}, {}, "gpuArch"),
        ({"compute_cap": 610}, {}, "computeCapability"),
        ({"compute_cap": None, "gpu_name": "Tesla P40"}, {}, "computeCapability"),
        (V100 | {"compute_cap": 700}, {}, None),
        (V100 | {"compute_cap": 700}, {"minCuda": 13}, "computeCapability"),
        (V100 | {"compute_cap": None}, {"minCuda": 13}, "computeCapability"),
        ({"direct_ports": 0}, {}, None),
        ({}, {"gpuNames": ["4090"]}, None),
        ({}, {"gpuNames": ["rtx4090"]}, None),
        ({}, {"gpuNames": ["NVIDIA GeForce RTX 4090"]}, None),
        ({"gpu_name": "RTX 4090D"}, {"gpuNames": ["4090"]}, "gpuNames"),
        ({"gpu_name": "RTX 9990"}, {"gpuNames": ["RTX_9990"]}, None),
    ],
)
@virtual
async def test_the_search_and_the_check_of_rows_agree(host, filters, rejection):
    listed, spec = make_offer(**host), make_fleet(offers=filters).spec
    assert turned_down_by(listed, spec) == rejection
    assert bool(await searched(listed, spec)) == (rejection is None)


def test_what_a_row_leaves_out_counts_only_against_a_cuda_that_was_asked_for():
    listed = make_offer(**UNSTATED)
    assert turned_down_by(listed, make_fleet().spec) is None
    assert turned_down_by(listed, make_fleet(offers={"minCuda": 12.8}).spec) == "minCuda"


@pytest.mark.parametrize(
    ("host", "error"),
    [({"cuda": 12.6}, "cuda>=12.8"), ({"cpu_arch": "arm64"}, "exec format error")],
)
@virtual
async def test_a_container_does_not_start_on_a_host_that_cannot_run_it(host, error):
    client = client_of(simulated([make_offer(**host)]))
    vast_id = await rent(client)
    await asyncio.sleep(3600)
    rental = await client.show(vast_id)
    assert not rental.running
    assert error in rental.status_message


@pytest.mark.parametrize(
    ("tasks", "min_ram", "gib", "taken"),
    [
        ([], "128Gi", 128, True),
        (["PoRep", "PSProve"], "128Gi", 128, True),
        (["UpdateProve"], "128Gi", 128, True),
        (["PoRep", "UpdateProve"], "128Gi", 128, False),
        (["PSProve", "UpdateProve"], "128Gi", 128, False),
        (["PoRep", "UpdateProve"], "128Gi", 188, True),
        (["PoRep", "UpdateProve"], "256Gi", 192, False),
    ],
)
@virtual
async def test_the_least_ram_follows_the_tasks(tasks, min_ram, gib, taken):
    demand = {"curio": CURIO["curio"] | {"tasks": tasks}}
    spec = make_fleet(demand=demand, offers={"minRam": min_ram}).spec
    listed = make_offer(ram_mb=gib * 1024)
    assert turned_down_by(listed, spec) == (None if taken else "minRam")
    assert bool(await searched(listed, spec)) == taken


@pytest.mark.parametrize(
    ("typed", "listed"),
    [
        ("NVIDIA GeForce RTX 4070 Ti SUPER", "RTX 4070S Ti"),
        ("4080 super", "RTX 4080S"),
        ("NVIDIA RTX 6000 Ada Generation", "RTX 6000Ada"),
        ("Quadro RTX 8000", "Q RTX 8000"),
        ("a6000", "RTX A6000"),
        ("h100-pcie", "H100 PCIE"),
        ("V100", "Tesla V100"),
    ],
)
def test_a_gpu_is_searched_for_as_vast_spells_it(typed, listed):
    assert listed_name(typed) == listed
    assert unknown_names(OfferFilters(gpu_names=[typed])) == []


def test_a_doubtful_name_gets_its_field_and_a_suggestion():
    filters = OfferFilters(
        gpu_names=["RTX 5900", "A100", "Brand New"],
        countries=["uk", "de"],
        exclude_countries=["QQ"],
    )
    typo, family, country, nowhere = unknown_names(filters, ["Brand New"])
    assert typo.startswith("spec.offers.gpuNames: 'RTX 5900'")
    assert typo.endswith("did you mean 'RTX 5090'?")
    assert family.endswith("did you mean 'A100 PCIE' or 'A100 SXM4'?")
    assert country.startswith("spec.offers.countries: 'uk'")
    assert country.endswith("did you mean 'GB'?")
    assert nowhere == "spec.offers.excludeCountries: 'QQ' is not an ISO 3166 country code."


@scenario(market=lambda: FixedMarket([offer(1, 0.5)]))
async def test_a_fleet_with_no_offers_shows_its_doubtful_names(scene):
    await scene.apply(45, offers={"gpuNames": ["RTX 5900"]})
    await scene.run("10m")
    assert any("did you mean 'RTX 5090'?" in each.message for each in scene.fleet.status.conditions)


@scenario(market=lambda: FixedMarket([offer(1, 0.1, cuda=12.4), offer(2, 0.5, direct_ports=0)]))
async def test_a_default_fleet_passes_over_an_old_driver_and_works_through_the_proxy(scene):
    scene.vast.null_columns()
    await scene.working(45)
    assert ever_rented(scene) == [2]


@scenario(market=lambda: FixedMarket([offer(1, 0.1, cuda=12.4), offer(2, 0.5)]))
async def test_the_default_cuda_replaces_no_running_machine(scene):
    scene.vast.set_image_cuda(12.4)
    await scene.working(45, offers={"minCuda": 12.4})
    await scene.edit(scene.fleet, offers={"minCuda": None})
    await scene.run("3h")
    assert scene.fleet.spec.offers.min_cuda is None
    assert ever_rented(scene) == held(scene) == [1]
