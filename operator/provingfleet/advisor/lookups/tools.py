"""The look-ups as a model calls them. Their schemas are generated from these classes."""

from datetime import date, timedelta
from typing import Annotated

from pydantic import Field, ValidationError, WithJsonSchema

from provingfleet.advisor.actions import Action, ActionError, faults
from provingfleet.advisor.briefing import Row
from provingfleet.advisor.lookups import bill, diagnoses, history, plan, spec, status
from provingfleet.advisor.lookups.sources import Reading, Sources
from provingfleet.advisor.tuning.actions import SETTING, Setting
from provingfleet.policy.cost.bill import Period
from provingfleet.policy.history.record import utc_day

MOST_DAYS = 62
_USUAL_DAYS = 8
"""So that every weekday's name has a day before it to compare with."""

Day = Annotated[date, WithJsonSchema({"type": "string"})] | None
Page = Annotated[int, Field(ge=1, le=10_000)]
Word = Annotated[str, Field(max_length=63)] | None


class Lookup(Action):
    fleet: Word = None

    async def read(self, reading: Reading) -> Row:
        raise NotImplementedError


class _OverDays(Lookup):
    since: Day = None
    """The first UTC day, as YYYY-MM-DD. By default, a week ago."""
    until: Day = None

    def period(self, reading: Reading) -> Period:
        last = min(self.until or date.max, utc_day(reading.now))
        if last.year < 2000:
            raise ActionError("until is too long ago.")
        first = self.since or last - timedelta(days=_USUAL_DAYS - 1)
        if not 0 <= (last - first).days < MOST_DAYS:
            raise ActionError(f"Ask for 1 to {MOST_DAYS} days that are not in the future.")
        return Period(first, last)


class ReadStatus(Lookup):
    """A fleet now: capacity, demand, what holds it back, and its rentals, dearest a proof first."""

    tool = "read_status"

    page: Page = 1

    async def read(self, reading: Reading) -> Row:
        return status.status(reading, self.page)


class ReadHistory(_OverDays):
    """What happened, who did it and why, newest first."""

    tool = "read_history"

    instance: Word = None
    kind: Word = None
    """Such as Launch, End, Verdict, Refusal or EditFleet."""
    page: Page = 1

    async def read(self, reading: Reading) -> Row:
        period = self.period(reading)
        return await history.history(reading, period, self.instance, self.kind, self.page)


class ReadDiagnoses(Lookup):
    """Each rental's newest Diagnosis, or the evidence of one rental's. It examines nothing anew."""

    tool = "read_diagnoses"

    instance: Word = None

    async def read(self, reading: Reading) -> Row:
        return await diagnoses.diagnoses(reading, self.instance)


class ReadBill(_OverDays):
    """Dollars and proofs, in all, by day and by rental."""

    tool = "read_bill"

    async def read(self, reading: Reading) -> Row:
        return await bill.bill(reading, self.period(reading))


class ReadSpec(Lookup):
    """A fleet's settings."""

    tool = "read_spec"

    async def read(self, reading: Reading) -> Row:
        return spec.spec(reading)


class Plan(Lookup):
    """What the planner would rent and drain, and the cost then. It changes nothing."""

    tool = "plan"

    changes: list[Annotated[Setting, WithJsonSchema(SETTING)]] = Field(default=[], max_length=10)
    """Fields to suppose, such as targetProofsPerHour or limits.maxInstances."""

    async def read(self, reading: Reading) -> Row:
        return await plan.plan(reading, {each.field: each.value for each in self.changes})


LOOKUPS: tuple[type[Lookup], ...] = (
    *(ReadStatus, ReadHistory, ReadDiagnoses),
    *(ReadBill, ReadSpec, Plan),
)


def parse_lookup(tool: str, arguments: str) -> Lookup:
    """No other tool is known here."""
    by_tool = {each.tool: each for each in LOOKUPS}
    if tool not in by_tool:
        raise ActionError(f"There is no such tool. Use one of: {', '.join(by_tool)}.")
    try:
        return by_tool[tool].model_validate_json(arguments.strip() or "{}")
    except ValidationError as error:
        raise ActionError(f"Bad arguments. {faults(error)}") from None


async def look_up(lookup: Lookup, sources: Sources) -> Row:
    """Raises `ActionError` for the model to mend, or `ClusterError`."""
    return await lookup.read(await Reading.take(sources, lookup.fleet or None))
