{{- define "platen.image" -}}
{{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) }}
{{- end }}

{{/* Where every Pod may run, and how it gets its image. */}}
{{- define "platen.placement" -}}
{{- $secrets := list }}
{{- range .Values.image.pullSecrets }}{{ $secrets = append $secrets (dict "name" .) }}{{ end }}
{{- $fields := dict }}
{{- range $name, $value := dict "imagePullSecrets" $secrets "nodeSelector" .Values.nodeSelector "tolerations" .Values.tolerations }}
{{- if $value }}{{ $_ := set $fields $name $value }}{{ end }}
{{- end }}
{{- if $fields }}{{ toYaml $fields }}{{ end }}
{{- end }}
