"""The filters that also apply to rented machines: those that say whom a fleet trusts, or wants."""

import hashlib

from provingfleet.api.fleet_spec import OfferFilters
from provingfleet.api.grant import Quote
from provingfleet.api.instance import InstanceStatus
from provingfleet.policy.market.filter_names import gpu_key


def ruled_out_by(status: InstanceStatus, filters: OfferFilters) -> str | None:
    """The field of `spec.offers` that rules the machine out, if one does."""
    failed = _failed(status.machine, filters) if status.machine else {}
    waived = status.waived_filters or ()
    return next((name for name, digest in failed.items() if digest not in waived), None)


def with_waivers(status: InstanceStatus, filters: OfferFilters) -> InstanceStatus:
    """Keep an upgrade from replacing a machine that its fleet's filters already ruled out.

    A machine with no record of `verified` was stored by a release in which filters applied to
    offers alone. A filter that it fails at first sight is waived until that filter is edited.
    """
    machine = status.machine
    if machine is None or machine.verified is not None or status.waived_filters is not None:
        return status
    return status.but(waived_filters=list(_failed(machine, filters).values()))


def _failed(machine: Quote, filters: OfferFilters) -> dict[str, str]:
    """Each filter that it fails, with a digest of its value. What is not recorded fails none."""
    allowed = {code.upper() for code in filters.countries}
    excluded = {code.upper() for code in filters.exclude_countries}
    gpus = set(map(gpu_key, filters.gpu_names))
    failed: dict[str, set[str]] = {}
    if machine.country and allowed and machine.country not in allowed:
        failed["countries"] = allowed
    if machine.country in excluded:
        failed["excludeCountries"] = excluded
    if filters.verified and machine.verified is False:
        failed["verified"] = set()
    if machine.gpu_name and gpus and gpu_key(machine.gpu_name) not in gpus:
        failed["gpuNames"] = gpus
    if machine.bid is not None and not filters.allows_bids:
        failed["capacityTypes"] = set()
    return {
        name: f"{name}:{hashlib.sha256(','.join(sorted(value)).encode()).hexdigest()[:10]}"
        for name, value in failed.items()
    }
