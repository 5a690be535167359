"""A fleet's settings, less all that may hold a secret."""

from provingfleet.advisor.briefing import Row, row
from provingfleet.advisor.lookups.sources import Reading
from provingfleet.api.text import one_line, redact

# Named one by one, so that a new field stays out of prompts until someone adds it.
_WHOLE = (
    *("targetProofsPerHour", "suspend", "deletionPolicy"),
    *("limits", "offers", "scaling", "disruption", "advisor"),
)


def spec(reading: Reading) -> Row:
    fleet = reading.fleet
    written, worker, curio = fleet.spec.to_json(), fleet.spec.worker, fleet.spec.demand.curio
    shown = {name: written[name] for name in _WHOLE}
    if names := shown["offers"].get("gpuNames"):
        shown["offers"]["gpuNames"] = [one_line(redact(each), 64) for each in names]
    shown["worker"] = row(
        image=reading.data(worker.image, 200),
        mode=worker.mode,
        proofs=worker.proofs,
        disk=written["worker"]["disk"],
        layers=[reading.data(each, 64) for each in worker.layers],
        env_names=[each.name for each in worker.env],
        has_tunnel=worker.tunnel is not None,
        has_pre_start=bool(worker.pre_start),
    )
    shown["demand"] = {"curio": curio and {"tasks": curio.tasks}}
    return {"fleet": fleet.name, "spec": shown}
