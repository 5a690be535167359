"""The rules for removing a machine that works: the fleet does not need it, or cannot pay for it."""

from provingfleet.api.grant import Action
from provingfleet.api.instance import Phase, VastInstance
from provingfleet.policy.admission.refusal import AdmissionRule, Refusal
from provingfleet.policy.admission.replacement import is_dead_end, must_go_first
from provingfleet.policy.cost import excess
from provingfleet.policy.fleet.view import FleetView, View, total, without
from provingfleet.policy.instance.capacity import is_ready
from provingfleet.policy.instance.drift import will_never_work


def still_needed(view: View, instance: VastInstance) -> Refusal | None:
    if not isinstance(view, FleetView) or will_never_work(instance, view.spec):
        return None
    if is_dead_end(view, instance):
        return None
    if view.emergency:
        return Refusal(
            409, AdmissionRule.STILL_NEEDED, "the fleet is in an emergency. Wait until it is over."
        )
    if instance.status.phase in (Phase.STOPPED, Phase.INTERRUPTED):
        return None
    # Only Ready machines can stand in for one that has been proving. A benchmark above the
    # estimate adds nothing to what they give.
    proving = is_ready(instance) or instance.status.ready_at is not None
    rest = without(view.ready if proving else view.counted, instance.name)
    covered = view.covered_by(without(view.counted, instance.name))
    if (covered and (not proving or view.covered_now_by(rest))) or must_go_first(view, instance):
        return None
    return Refusal(
        409,
        AdmissionRule.STILL_NEEDED,
        f"without it, {len(rest)} {'Ready ' if proving else ''}machines give {total(rest):.0f}"
        f" proofs/h; the fleet needs {view.desired}, and minInstances is {view.min_instances}."
        " Lower the target, or launch a successor with spec.replaces.",
    )


def within_limits(view: View, action: Action) -> Refusal | None:
    if isinstance(view, FleetView):
        too_many = action == Action.DESTROY and len(view.staying) > view.spec.limits.max_instances
        if too_many or excess.over_rate(view) or excess.over_today(view):
            return None
    return Refusal(
        409,
        AdmissionRule.WITHIN_LIMITS,
        "no cap is exceeded that this would mend. Lower a cap in spec.limits, or give the true"
        " reason.",
    )
