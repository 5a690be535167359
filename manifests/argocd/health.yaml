# kubectl -n argocd patch configmap argocd-cm --patch-file manifests/argocd/health.yaml
data:
  resource.customizations.health.provingfleet.io_ProvingFleet: |
    local health = {status = "Progressing", message = "Waiting for the operator"}
    if obj.status == nil or obj.status.observedGeneration ~= obj.metadata.generation then
      return health
    end
    if obj.spec.suspend then
      return {status = "Suspended", message = "spec.suspend is set"}
    end
    for _, condition in ipairs(obj.status.conditions or {}) do
      if condition.type == "Stalled" and condition.status == "True" then
        return {status = "Degraded", message = condition.message}
      end
      if condition.type == "Ready" then
        health.message = condition.message
        if condition.status == "True" then
          health.status = "Healthy"
        end
      end
    end
    return health
