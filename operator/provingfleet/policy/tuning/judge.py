"""Whether a change to a fleet's spec may be put to a person.

The advisor's tool, the operator and `kubectl proving approve` each judge it, and none of them
takes another's word.
"""

from dataclasses import dataclass

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.fleet_spec import FleetSpec
from provingfleet.api.tuning import Flag, Tuning
from provingfleet.policy.admission.refusal import AdmissionRule, Refusal
from provingfleet.policy.tuning import changes, flags
from provingfleet.policy.tuning.flags import Risk
from provingfleet.policy.tuning.saving import Saving, saving

NO_CHANGE = Refusal(409, AdmissionRule.NO_CHANGE, "the spec has those values already. Leave it.")
_NO_PROOFS = Refusal(
    422,
    AdmissionRule.PROVES_LESS,
    "in a simulated run the fleet proved nothing. Try another change.",
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Judged:
    after: FleetSpec
    differences: list[str]
    saving: Saving
    risks: list[Risk]

    @property
    def flags(self) -> list[Flag]:
        return list(dict.fromkeys(each.flag for each in self.risks))


def is_bound(tuning: Tuning, fleet: ProvingFleet) -> bool:
    """Whether this is the very spec that was simulated."""
    seen = fleet.metadata.uid, fleet.metadata.generation
    return seen == (tuning.fleet_uid, tuning.fleet_generation)


def is_applied(tuning: Tuning, fleet: ProvingFleet) -> bool:
    """Whether a later spec of the same fleet has every change, whoever wrote it."""
    later = (fleet.metadata.generation or 0) > tuning.fleet_generation
    same = fleet.metadata.uid == tuning.fleet_uid
    return same and later and changes.changed(fleet, tuning.changes) == fleet.spec


def judge(tuning: Tuning, fleet: ProvingFleet) -> Judged | Refusal:
    after = changes.changed(fleet, tuning.changes)
    if isinstance(after, Refusal):
        return after
    if after == fleet.spec:
        return NO_CHANGE
    saved = saving(tuning.simulated)
    if saved is None:
        return _NO_PROOFS
    if not saved.counts:
        detail = f"simulated, it {saved.headline}. That is no clear saving. Try another change."
        return Refusal(422, AdmissionRule.WITHIN_NOISE, detail)
    risks = list(flags.of_specs(fleet.spec, after))
    if saved.proves_less:
        fewer = f"the fleet makes {saved.proofs_lost:.1%} fewer proofs"
        if not tuning.proves_less:
            detail = f"simulated, {fewer}. Try another change, or say that it proves less."
            return Refusal(422, AdmissionRule.PROVES_LESS, detail)
        risks.append(Risk(Flag.FEWER_PROOFS, fewer))
    if saved.waits_longer:
        longer = saved.after.p95_wait_minutes - saved.before.p95_wait_minutes
        risks.append(Risk(Flag.LONGER_WAITS, f"the slowest proofs wait {longer:.0f} min longer"))
    differences = changes.differences(fleet.spec, after)
    return Judged(after=after, differences=differences, saving=saved, risks=risks)
