{{- /* Helm never upgrades what is in a chart's crds/ folder, so these are templates. */}}
{{- $files := .Files.Glob "files/crds/*.corbel.dev.yaml" }}
{{- if not $files }}
{{- fail "files/crds is empty: this copy of the chart has lost its link to crds/; use the packaged chart" }}
{{- end }}
{{- range $path, $_ := $files }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $kept := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" }}
{{- /* Argo CD calls a new CRD Degraded, and looks again only minutes later. */}}
{{- $_ := set $kept "argocd.argoproj.io/ignore-healthcheck" "true" }}
{{- $_ := set $crd.metadata "annotations" (merge $kept ($crd.metadata.annotations | default dict)) }}
---
{{ toYaml $crd }}
{{- end }}
