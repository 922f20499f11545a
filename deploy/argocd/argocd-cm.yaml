# A patch for Argo CD's settings. Without it, a wave of Applications does not wait for the one before.
apiVersion: v1
kind: ConfigMap
metadata: {name: argocd-cm, namespace: argocd}
data:
  resource.customizations.health.argoproj.io_Application: |
    local status = obj.status or {}
    local health, sync = status.health or {}, status.sync or {}
    if not health.status or (health.status == "Healthy" and sync.status ~= "Synced") then
      return {status = "Progressing", message = "waiting for its sync"}
    end
    return {status = health.status, message = health.message or ""}
