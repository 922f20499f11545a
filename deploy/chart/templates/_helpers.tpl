{{- /* A cluster has one installation, so names do not depend on the release's. */}}

{{- define "corbel.labels" -}}
app.kubernetes.io/name: corbel
{{- end }}

{{- /* The components that run, separated by spaces. Each is a ServiceAccount and a value of `--controllers`. */}}
{{- define "corbel.components" -}}
core{{ if .Values.aws.enabled }} aws{{ end }}{{ if .Values.postgres.enabled }} postgres{{ end }}{{ if (.Values.tofu).enabled }} tofu{{ end }}{{ if (.Values.packages).enabled }} packages{{ end }}
{{- end }}

{{- /* The API groups of the OpenTofu providers that may be installed, as JSON. */}}
{{- define "corbel.tofuGroups" -}}
{{- $groups := list }}
{{- range .Values.tofu.providers }}
{{- $groups = append $groups (print . ".tofu.corbel.dev") }}
{{- end }}
{{- toJson $groups }}
{{- end }}

{{- define "corbel.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}

{{- /* The plurals of a provider's managed kinds, each followed by a suffix. Takes the root, the provider and the suffix. */}}
{{- define "corbel.managedResources" -}}
{{- $resources := list }}
{{- range $path, $_ := (index . 0).Files.Glob (printf "files/crds/*.%s.corbel.dev.yaml" (index . 1)) }}
{{- $plural := base $path | splitList "." | first }}
{{- if not (hasSuffix "providerconfigs" $plural) }}
{{- $resources = append $resources (print $plural (index $ 2)) }}
{{- end }}
{{- end }}
{{- toJson $resources }}
{{- end }}
