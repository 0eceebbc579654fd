# Health checks for Argo CD. Merge this into its ConfigMap:
#   kubectl patch -n argocd configmap argocd-cm --patch-file deploy/gitops/argocd-cm.yaml
data:
  resource.customizations.health.carto.run_Workload: &owner |
    local status = obj.status or {}
    for _, ready in ipairs(status.conditions or {}) do
      if ready.type == "Ready" then
        if ready.reason == "Paused" then
          return { status = "Suspended", message = ready.message }
        elseif status.observedGeneration == obj.metadata.generation then
          local health = { True = "Healthy", False = "Degraded" }
          return { status = health[ready.status] or "Progressing", message = ready.message }
        end
      end
    end
    return { status = "Progressing", message = "Platen has not reconciled this spec yet" }
  resource.customizations.health.carto.run_Deliverable: *owner
  resource.customizations.health.carto.run_Runnable: *owner
  # Add a key like this one for each kind that a chain defines.
  resource.customizations.health.apps.carto.run_WebApp: *owner
  resource.customizations.health.carto.run_Release: |
    local status = obj.status or {}
    local health = { Verified = "Healthy", Failed = "Degraded" }
    return { status = health[status.phase or ""] or "Progressing", message = status.message or "" }
  # An edit of a template shows here too, in each blueprint that has a rollout and uses the template.
  resource.customizations.health.carto.run_ClusterSupplyChain: &blueprint |
    local status = obj.status or {}
    if status.observedGeneration ~= obj.metadata.generation then
      return { status = "Progressing", message = "Platen has not reconciled this spec yet" }
    end
    local verdict = { status = "Healthy", message = "" }
    for _, condition in ipairs(status.conditions or {}) do
      if condition.status == "False" and condition.type ~= "Checked" then
        return { status = "Degraded", message = condition.message }
      elseif condition.status == "Unknown" then
        local waits_for_a_person = condition.reason == "AwaitingApproval" or condition.reason == "Paused"
        verdict = { status = waits_for_a_person and "Suspended" or "Progressing", message = condition.message }
      end
    end
    return verdict
  resource.customizations.health.carto.run_ClusterDelivery: *blueprint
