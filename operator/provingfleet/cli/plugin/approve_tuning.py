"""The part of `kubectl proving approve` that changes a fleet's spec, or its manifest."""

from collections.abc import Collection, Iterator
from pathlib import Path

from provingfleet.api.fleet import ProvingFleet
from provingfleet.api.manifest import ManifestError
from provingfleet.api.manifest_edit import write_values
from provingfleet.api.proposal import MAX_WHY, Proposal
from provingfleet.api.text import one_line
from provingfleet.api.tuning import Flag, Tuning
from provingfleet.cli.access import read_manifest
from provingfleet.cli.output import CommandError, dollars, note, table
from provingfleet.cli.plugin.session import Session
from provingfleet.clients.cluster import ConflictError, RefusedError
from provingfleet.policy.admission.refusal import Refusal
from provingfleet.policy.tuning import changes, flags
from provingfleet.policy.tuning.judge import Judged, is_bound, judge
from provingfleet.policy.tuning.saving import Mean

_UNCHANGED = "Nothing was changed."


async def to_cluster(
    session: Session, proposal: Proposal, tuning: Tuning, accepted: Collection[Flag]
) -> Proposal:
    """Approve it, and write the fleet's spec with the user's own rights."""
    fleet, judged = await _judged(session, proposal, tuning)
    _insist(judged.flags, accepted)
    patch = changes.merge_patch(judged.after, tuning.changes)
    try:  # So that no approval is on record for a change that this user cannot make.
        await (await session.cluster()).patch(fleet, patch, dry_run=True)
    except ConflictError:
        pass  # Rights are checked before versions, and the write itself is bound to the spec.
    except RefusedError as error:
        raise CommandError(f"{error} {_UNCHANGED} --patch FILE needs no right to write.") from None
    approved = await session.patch(proposal, {"spec": {"approved": True}})
    await session.patch(fleet, patch)
    session.show([f"Changed fleet {fleet.name}. If Git owns it, make the same change there."])
    return approved


async def to_file(
    session: Session, proposal: Proposal, tuning: Tuning, accepted: Collection[Flag], path: Path
) -> None:
    """Edit the manifest, and write nothing to the cluster."""
    if not path.is_file():
        raise CommandError(
            f"{path} is no file. Give --patch the manifest of {proposal.spec.fleet}."
        )
    manifest = read_manifest(path, proposal.spec.fleet)
    live, judged = await _judged(session, proposal, tuning)
    if (theirs := manifest.metadata.namespace) not in (None, live.metadata.namespace):
        raise CommandError(
            f"{path} is for namespace {theirs}, and the Proposal is not. {_UNCHANGED}"
        )
    after = changes.changed(manifest, tuning.changes)
    if isinstance(after, Refusal):
        raise CommandError(f"{path} would not be valid: {after.detail} {_UNCHANGED}")
    values = {}
    for field, value in changes.new_values(after, tuning.changes).items():
        has, had = changes.value_in(manifest.spec, field), changes.value_in(live.spec, field)
        if has == changes.value_in(after, field):
            continue
        if has != had:
            raise CommandError(
                f"spec.{field} is {changes.written(has)} in {path}, but {changes.written(had)} in"
                f" the fleet that was simulated. {_UNCHANGED} Bring the two in step first."
            )
        values[field] = value
    in_file = [each.flag for each in flags.of_specs(manifest.spec, after)]
    _insist(list(dict.fromkeys([*judged.flags, *in_file])), accepted)
    if after != judged.after:
        note(f"warning: {path} differs from the simulated fleet in other fields too.")
    said = f"{path} has the change already."
    if values:
        try:
            write_values(path, manifest.name, values)
        except ManifestError as error:
            raise CommandError(str(error)) from None
        said = f"Edited {path}. The Proposal is Applied once the fleet has the change."
    result = {
        "proposal": proposal.name,
        "file": str(path),
        "edited": bool(values),
        "changes": judged.differences,
        "savingShare": round(judged.saving.share, 4),
        "flags": judged.flags,
    }
    session.emit(result, [said])


async def _judged(
    session: Session, proposal: Proposal, tuning: Tuning
) -> tuple[ProvingFleet, Judged]:
    """Judge it anew, and show it. Nothing in the Proposal's status is relied on."""
    fleet = await session.get(ProvingFleet, proposal.spec.fleet)
    if proposal.expired(session.now()):
        raise CommandError(f"Proposal {proposal.name} has expired. {_UNCHANGED}")
    if fleet.deleting or not is_bound(tuning, fleet):
        raise CommandError(f"fleet {fleet.name} has changed since it was simulated. {_UNCHANGED}")
    judged = judge(tuning, fleet)
    if isinstance(judged, Refusal):
        raise CommandError(f"{judged} {_UNCHANGED}")
    session.show(_lines(proposal, judged))
    return fleet, judged


def _insist(raised: Collection[Flag], accepted: Collection[Flag]) -> None:
    if any(each not in accepted for each in raised):
        options = " ".join(f"--accept {each}" for each in raised)
        raise CommandError(f"the change is flagged. {_UNCHANGED} To make it, add {options}")


def _lines(proposal: Proposal, judged: Judged) -> Iterator[str]:
    def row(title: str, mean: Mean) -> tuple[object, ...]:
        money = dollars(mean.dollars_per_proof, 5), dollars(mean.dollars_per_month, 0)
        return title, *money, f"{mean.proofs_per_month:,.0f}", f"{mean.p95_wait_minutes:.0f} min"

    spec, saved = proposal.spec, judged.saving
    yield f"Tune {spec.fleet}. The advisor's reason: {one_line(spec.why, MAX_WHY)}"
    yield from (f"  {one_line(each, 2100)}" for each in judged.differences)
    yield from ("", f"Simulated, it {saved.headline}.", f"That is {saved.method}.")
    header = ("", "$/PROOF", "$/MONTH", "PROOFS/MONTH", "WAIT, 95TH PERCENTILE")
    yield from table(header, [row("Now", saved.before), row("Then", saved.after)])
    yield from (f"Flagged {each.flag}: {each.why}." for each in judged.risks)
    yield ""
