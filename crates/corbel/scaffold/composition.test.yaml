name: a claim is small unless it says otherwise
claim: examples/small.yaml
expect:
  resources:
    settings:
      data: {owner: payments, workers: "2"}
---
name: the status names the settings once they exist
claim: examples/small.yaml
observed:
  settings:
    metadata: {name: example-settings}
expect:
  status: {settings: example-settings}
