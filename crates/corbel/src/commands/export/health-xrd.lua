local established = {}
for _, condition in ipairs((obj.status or {}).conditions or {}) do
  established[condition.type] = condition.status == "True"
end
if established.Established and (established.Offered or not (obj.spec or {}).claimNames) then
  return {status = "Healthy", message = "its kinds are served"}
end
return {status = "Progressing", message = "waiting for its kinds to be served"}
