# Teaches Argo CD when a HelmRelease has landed:
#   kubectl -n argocd patch configmap argocd-cm --patch-file health.yaml
data:
  resource.customizations.health.landfall.dev_HelmRelease: |
    local waiting = {status = "Progressing", message = "Waiting for Landfall to see this generation"}
    if obj.status == nil or obj.status.observedGeneration ~= obj.metadata.generation then
      return waiting
    end
    local conditions = {}
    for _, condition in ipairs(obj.status.conditions or {}) do
      conditions[condition.type] = condition
    end
    local ready = conditions.Ready
    if ready == nil then
      return waiting
    end
    local byReason = {
      Landed = "Healthy", Adopted = "Healthy",
      AwaitingApproval = "Suspended", Suspended = "Suspended",
      RolloutFailed = "Degraded", RolledBack = "Degraded", UninstallFailed = "Degraded",
    }
    local otherwise = conditions.Stalled and "Degraded" or "Progressing"
    return {status = byReason[ready.reason] or otherwise, message = ready.message}
