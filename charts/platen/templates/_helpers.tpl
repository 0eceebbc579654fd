{{- define "platen.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}{{ with .Values.image.digest }}@{{ . }}{{ end }}
{{- end }}

{{/* The entries of a map that are not empty, as YAML. */}}
{{- define "platen.nonEmpty" -}}
{{- $fields := dict }}
{{- range $name, $value := . }}{{ if $value }}{{ $_ := set $fields $name $value }}{{ end }}{{ end }}
{{- if $fields }}{{ toYaml $fields }}{{ end }}
{{- end }}

{{/* What the spec of every Pod has: where it may run, as whom, and how it gets its image. */}}
{{- define "platen.podSpec" -}}
{{- $secrets := list }}
{{- range .Values.image.pullSecrets }}{{ $secrets = append $secrets (dict "name" .) }}{{ end }}
{{- $fields := pick .Values "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- include "platen.nonEmpty" (merge (dict "imagePullSecrets" $secrets "securityContext" .Values.podSecurityContext) $fields) }}
{{- end }}

{{/* What every container has. */}}
{{- define "platen.container" -}}
{{- include "platen.nonEmpty" (dict "image" (include "platen.image" .) "imagePullPolicy" .Values.image.pullPolicy "securityContext" .Values.securityContext) }}
{{- end }}

{{/* The metadata of a Pod, given its own labels and the values. No label of the user's replaces a selector's. */}}
{{- define "platen.podMetadata" -}}
{{- $labels := merge (dict) .labels (.values.podLabels | default dict) }}
{{- include "platen.nonEmpty" (dict "labels" $labels "annotations" .values.podAnnotations) }}
{{- end }}
