"""How many fleets, Diagnoses and Proposals one installation takes on, and what it tells the rest.

The intake applies these limits to each object as it arrives. They keep a runaway script from
using up the operator's time, which removals and the Lease need.
"""

from provingfleet.policy.admission.refusal import Refusal
from provingfleet.policy.fleet.blockers import Blocker, BlockerReason

FLEETS = 100
DIAGNOSES_OF_AN_INSTANCE = 20
DIAGNOSES = 1_000
"""Both count those that wait for a verdict. The operator's own Diagnoses are not counted."""
PROPOSALS_OF_A_FLEET = 100
PROPOSALS = 1_000
"""Both count those that wait for a decision or an approval."""

TOO_MANY_DIAGNOSES = "TooManyDiagnoses"
TOO_MANY_PROPOSALS = "TooManyProposals"
TOO_MANY_FLEETS = Blocker(
    BlockerReason.TOO_MANY_FLEETS,
    f"One installation serves at most {FLEETS} fleets, so this one rents nothing. Delete another"
    " fleet, or apply this one in the namespace of another installation.",
    stalls=True,
)


def diagnosis_refused(of_instance: int, in_all: int) -> Refusal | None:
    """Judge one more Diagnosis by the numbers that wait already."""
    if of_instance >= DIAGNOSES_OF_AN_INSTANCE:
        limit = f"{DIAGNOSES_OF_AN_INSTANCE} Diagnoses of one instance"
    elif in_all >= DIAGNOSES:
        limit = f"{DIAGNOSES:,} Diagnoses"
    else:
        return None
    advice = "Read the verdict of an earlier one, or ask again when those have finished."
    return Refusal(429, TOO_MANY_DIAGNOSES, f"at most {limit} may wait at once. {advice}")


def proposal_refused(of_fleet: int, in_all: int) -> Refusal | None:
    """Judge one more Proposal by the numbers that are open already."""
    if of_fleet >= PROPOSALS_OF_A_FLEET:
        limit = f"{PROPOSALS_OF_A_FLEET} Proposals of one fleet"
    elif in_all >= PROPOSALS:
        limit = f"{PROPOSALS:,} Proposals"
    else:
        return None
    advice = "Approve or delete some, and propose this again."
    return Refusal(429, TOO_MANY_PROPOSALS, f"at most {limit} may be open at once. {advice}")
