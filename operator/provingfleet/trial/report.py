"""The report of a trial, which is fit to attach to a bug."""

from dataclasses import asdict
from importlib.metadata import version

from provingfleet.trial.results import Check, Record
from provingfleet.trial.state import Plan, scrub


def report(plan: Plan, record: Record) -> dict[str, object]:
    offer = {
        name: scrub(value, plan.secrets) if isinstance(value, str) else value
        for name, value in asdict(plan.choice.offer).items()
    }
    return {
        "version": version("provingfleet"),
        "verdict": record.verdict,
        "endedEarly": record.ended_early,
        "mayStillBill": record.may_still_bill,
        "vastId": record.vast_id,
        "label": plan.label,
        "image": scrub(plan.spec.worker.image, plan.secrets),
        "mode": plan.spec.worker.mode,
        "maxDollars": plan.max_dollars,
        "spentAtMost": round(record.most_dollars, 3),
        "offer": offer,
        "checks": [
            {"check": check, **asdict(record.findings[check])}
            for check in Check
            if check in record.findings
        ],
        "logs": record.logs,
    }
