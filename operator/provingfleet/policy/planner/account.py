"""What was done for a fleet and what the planner does next, in words.

The advisor's model is shown them, and an explanation carries them. They hold no text of a host's
or a model's.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from provingfleet.api.conditions import ConditionType
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.grant import Action, Grant, Priority
from provingfleet.api.instance import VastInstance
from provingfleet.api.units import roughly
from provingfleet.policy.market.offers import Ranking
from provingfleet.policy.market.rates import MachineStats
from provingfleet.policy.planner.preview import Move, preview

_NAMED = 3
_STEPS = 4
_PASSES = 16
# A pass takes longer in a larger fleet, so a large one is followed less far.
_PASSES_TIMES_INSTANCES = 400
_LEAVING = (Action.STOP, Action.DESTROY)
_PAST = {
    Action.LAUNCH: "rented",
    Action.RESUME: "resumed",
    Action.STOP: "stopped",
    Action.DESTROY: "destroyed",
    Action.RESTART: "restarted",
    Action.REBOOT: "rebooted",
    Action.RECONFIGURE: "reconfigured",
    Action.REBID: "raised the bid for",
}


def grants_since(
    fleet: ProvingFleet, instances: Sequence[VastInstance], since: datetime
) -> list[Grant]:
    """Oldest first, as far as the fleet and its instances still show them."""
    own = (each.status.grant for each in instances if each.status.grant)
    known = {(each.uid, each.sequence): each for each in (*fleet.status.grants, *own)}
    recent = (each for each in known.values() if each.at >= since and not each.void)
    return sorted(recent, key=lambda each: each.sequence)


def done(grants: Sequence[Grant]) -> list[str]:
    """Such as `destroyed a, b as Unhealthy`."""
    groups: dict[tuple[Action, str], dict[str, None]] = defaultdict(dict)
    for each in grants:
        how = f" as {each.reason}" if each.reason and each.action in _LEAVING else ""
        how += " in an emergency" * (each.priority == Priority.EMERGENCY)
        groups[each.action, how][each.instance] = None
    return [f"{_PAST[action]} {_some(list(names))}{how}" for (action, how), names in groups.items()]


def coming(
    fleet: ProvingFleet, instances: Sequence[VastInstance], stats: MachineStats, now: datetime
) -> list[str]:
    """The planner's next steps if all goes well, by its own rules on the fleet's shortlist."""
    status = fleet.status
    offers = (each for each in status.offers if each.machine_id not in stats.avoided)
    ranking = Ranking(now, tuple(offers), status.rejected_offers)
    live = sum(not each.finished for each in instances)
    if not (passes := min(_PASSES, _PASSES_TIMES_INSTANCES // max(live, 1))):
        return ["go on by its rules, which `kubectl proving plan` shows"]
    moves = preview(fleet, instances, ranking, stats, now, passes=passes).moves
    stalled = status.condition(ConditionType.STALLED)
    if stalled is None or stalled.status != "True":
        return [_step(each) for each in moves[:_STEPS]]
    # The preview does not see all that can stall a fleet, such as a missing Secret.
    repairs = [each for each in moves if each.action not in (Action.LAUNCH, Action.RESUME)]
    return [*map(_step, repairs[:_STEPS]), f"rent nothing until {stalled.reason} is over"]


def _step(move: Move) -> str:
    what = f"{move.action.lower()} {move.instance}"
    if move.action == Action.LAUNCH and move.machine:
        what = f"rent machine {move.machine.machine_id}"
    elif move.reason and move.action in _LEAVING:
        what += f" as {move.reason}"
    return f"{what} in {roughly(move.after)}" if move.after else what


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more
