local metadata, status = obj.metadata or {}, obj.status or {}
local conditions = {}
for _, condition in ipairs(status.conditions or {}) do
  conditions[condition.type] = condition
end
local ready, stalled = conditions.Ready, conditions.Stalled
local waitsForPerson = {ReconcilePaused = true, RolloutPaused = true, AwaitingPromotion = true}

if metadata.deletionTimestamp then
  return {status = "Progressing", message = ready and ready.message or "being deleted"}
elseif not ready or status.observedGeneration ~= metadata.generation then
  return {status = "Progressing", message = "waiting for Corbel to see this spec"}
elseif stalled and stalled.status == "True" then
  return {status = "Degraded", message = stalled.message or stalled.reason}
elseif ready.status == "True" then
  return {status = "Healthy", message = ready.reason}
elseif waitsForPerson[ready.reason or ""] then
  return {status = "Suspended", message = ready.message or ready.reason}
end
return {status = "Progressing", message = ready.message or ready.reason}
