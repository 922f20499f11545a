local metadata, status = obj.metadata or {}, obj.status or {}
local conditions = {}
for _, condition in ipairs(status.conditions or {}) do
  if (condition.observedGeneration or metadata.generation) == metadata.generation then
    conditions[condition.type] = condition
  end
end
local ready, synced = conditions.Ready, conditions.Synced

-- Crossplane's conditions do not tell a passing error from a lasting one, so nothing is Degraded.
if metadata.deletionTimestamp then
  return {status = "Progressing", message = "being deleted"}
elseif synced and synced.reason == "ReconcilePaused" then
  return {status = "Suspended", message = synced.message or synced.reason}
elseif synced and synced.status ~= "True" then
  return {status = "Progressing", message = synced.message or synced.reason}
elseif not (ready and synced) then
  return {status = "Progressing", message = "waiting for Corbel to see this spec"}
end
return {status = ready.status == "True" and "Healthy" or "Progressing", message = ready.message or ready.reason}
