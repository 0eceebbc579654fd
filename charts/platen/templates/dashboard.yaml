{{- if .Values.dashboard.enabled }}
{{- range .Files.Get "files/dashboard.yaml" | splitList "\n---\n" }}
{{- $object := fromYaml . }}
{{- $_ := set $object.metadata "namespace" $.Release.Namespace }}
{{- if eq $object.kind "Deployment" }}
  {{- $_ := set $object.spec "replicas" $.Values.dashboard.replicas }}
  {{- $pod := merge $object.spec.template.spec (include "platen.placement" $ | fromYaml) }}
  {{- $_ := set (first $pod.containers) "image" (include "platen.image" $) }}
{{- end }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
