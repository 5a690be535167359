"""The one message that explains an incident.

The cause, the quotes and the advice come from the advisor's Proposal. What was done and what comes
next are the operator's own words, so that a model cannot misreport them.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

from provingfleet.api.alerts import SentAlert, Severity
from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.instance import VastInstance
from provingfleet.api.proposal import MAX_QUOTE, MAX_TEXT, ProposalSpec
from provingfleet.api.text import one_line
from provingfleet.policy.fleet import sent_alerts
from provingfleet.policy.market.rates import MachineStats
from provingfleet.policy.planner import account

# Repairs often begin before the alert does.
LOOK_BACK = timedelta(hours=1)


def severity(fleet: ProvingFleet, names: Sequence[str]) -> Severity | None:
    """The highest of the alerts that it follows."""
    severities = (each.severity for each in _followed(fleet, names))
    return max(severities, key=list(Severity).index, default=None)


def message(
    spec: ProposalSpec,
    fleet: ProvingFleet,
    instances: Sequence[VastInstance],
    stats: MachineStats,
    now: datetime,
) -> str:
    if (said := spec.explanation) is None:
        raise ValueError("the Proposal explains nothing")
    followed = _followed(fleet, said.alerts)
    since = min((each.at for each in followed), default=now) - LOOK_BACK
    grants = account.grants_since(fleet, instances, since)
    coming = account.coming(fleet, instances, stats, now)
    if said.instance and not followed:
        heirs = {each.name for each in instances if each.spec.replaces == said.instance}
        grants = [each for each in grants if each.instance in {said.instance, *heirs}]
        coming = [each for each in coming if said.instance in each.split()]
    about = [*(each.name for each in followed), *_machine(said.instance, instances)]
    quotes = [
        f'{one_line(each.source, 64)}: "{one_line(each.text, MAX_QUOTE)}"' for each in said.quotes
    ]
    if said.dropped_quotes:
        quotes.append(f"{said.dropped_quotes} of the model's quotes not found, and left out")
    parts = {
        "About": ", ".join(about),
        "Cause": one_line(spec.text or spec.why, MAX_TEXT),
        "Evidence": "; ".join(quotes) or "none quoted",
        "Done so far": "; ".join(account.done(grants)) or "nothing",
        "The planner will": "; ".join(coming),
        "You": one_line(said.advice, MAX_TEXT),
        "Written by": one_line(spec.model or "", 64),
    }
    # A bar in a host's or a model's words could pass for the start of one of the operator's parts.
    return " | ".join(f"{name}: {text.replace('|', '/')}" for name, text in parts.items() if text)


def _followed(fleet: ProvingFleet, names: Sequence[str]) -> list[SentAlert]:
    found = (sent_alerts.newest(fleet.status.sent_alerts or [], name) for name in set(names))
    return sorted(filter(None, found), key=lambda each: (each.at, each.name))


def _machine(name: str | None, instances: Sequence[VastInstance]) -> list[str]:
    machine = next((each.status.machine for each in instances if each.name == name), None)
    return [f"{name} on machine {machine.machine_id}" if machine else name] if name else []
