{{- if .Values.dashboard.enabled }}
{{- range .Files.Get "files/dashboard.yaml" | splitList "\n---\n" }}
{{- $object := fromYaml . }}
{{- $_ := set $object.metadata "namespace" $.Release.Namespace }}
{{- if eq $object.kind "Deployment" }}
  {{- $_ := set $object.spec "replicas" $.Values.dashboard.replicas }}
  {{- $pod := $object.spec.template }}
  {{- $_ := set $pod "metadata" (include "platen.podMetadata" (dict "labels" $pod.metadata.labels "values" $.Values) | fromYaml) }}
  {{- $_ := merge (unset $pod.spec "securityContext") (include "platen.podSpec" $ | fromYaml) }}
  {{- $container := first $pod.spec.containers }}
  {{- range $name, $value := include "platen.container" $ | fromYaml }}{{ $_ := set $container $name $value }}{{ end }}
{{- end }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
