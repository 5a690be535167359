"""How severe each alert is, and the fleet's short record of those that were sent."""

from collections.abc import Collection, Sequence
from datetime import datetime

from provingfleet.api.alerts import DIGEST, RECOVERED, TEST, SentAlert, Severity
from provingfleet.api.conditions import ConditionReason, ConditionType
from provingfleet.policy.fleet.blockers import BlockerReason

KEPT = 10
NOT_RECORDED = (RECOVERED, TEST, DIGEST)
# Proving has stopped, or will stop with no more warning, until a person acts.
_CRITICAL = (
    ConditionType.EMERGENCY,
    ConditionType.FAILING_ALIKE,
    ConditionReason.CLUSTER_FAULT,
    BlockerReason.OUT_OF_CREDIT,
    BlockerReason.KEY_REJECTED,
    BlockerReason.OTHER_ACCOUNT,
    BlockerReason.CUT_OFF,
    "NoSsh",
    "LowCredit",
    "SectorsDropped",
)


def severity_of(name: str) -> Severity:
    if name in NOT_RECORDED:
        return Severity.INFO
    return Severity.CRITICAL if name in _CRITICAL else Severity.WARNING


def recorded(
    sent: Sequence[SentAlert], new: Sequence[SentAlert], standing: Collection[str], now: datetime
) -> list[SentAlert]:
    """Oldest first. An alert that still stands is the last to be dropped."""

    def stands(each: SentAlert) -> bool:
        return not (each.by_advisor or each.over_at)

    kept = [
        each.but(over_at=now) if stands(each) and each.name not in standing else each
        for each in (*sent, *new)
        if each.name not in NOT_RECORDED
    ]
    while len(kept) > KEPT:
        kept.remove(min(kept, key=stands))
    return kept


def newest(sent: Sequence[SentAlert], name: str) -> SentAlert | None:
    """The operator's last alert of that name."""
    return next(
        (each for each in reversed(sent) if each.name == name and not each.by_advisor), None
    )


def explained(sent: Sequence[SentAlert], names: Collection[str]) -> list[SentAlert]:
    return [each.but(explained=True) if each.name in names else each for each in sent]
