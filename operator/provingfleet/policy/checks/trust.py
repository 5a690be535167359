"""What a fleet in mode Cuzk still gives its hosts, or trusts them with."""

from collections.abc import Iterator

from provingfleet.api.fleet_spec import Proof, WorkerSpec
from provingfleet.policy.checks.spec import Finding
from provingfleet.policy.checks.worker import SECRET_NAME


def trust_findings(worker: WorkerSpec) -> Iterator[Finding]:
    if Proof.SNAP in worker.proofs:
        yield Finding(
            "spec.worker.proofs has Snap. Neither the gateway nor Curio verifies a Snap proof of"
            " your own sectors, so a host can make a whole batch fail on chain. Keep it only if you"
            " trust the hosts that spec.offers admits."
        )
    if worker.image_pull_secret:
        yield Finding(
            "vast.ai and every host see the login in spec.worker.imagePullSecret. Use a token that"
            " can only pull this image, or a public image."
        )
    if names := [each.name for each in worker.env if SECRET_NAME.search(each.name)]:
        yield Finding(
            f"Every host can read {', '.join(names)} in spec.worker.env, and cuzk needs no secret."
            " Remove what is one."
        )
