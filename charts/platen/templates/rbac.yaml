{{- /* The rights are those of config/, with the changes that the values ask for. */}}
{{- $documents := print (.Files.Get "files/rbac.yaml") "\n---\n" (.Files.Get "files/roles.yaml") | splitList "\n---\n" }}
{{- /* These rights are cluster-wide, so an operator that is kept to some namespaces gets them only if it is asked for. */}}
{{- $definesKinds := .Values.definesKinds }}
{{- if kindIs "invalid" $definesKinds }}{{ $definesKinds = or (not .Values.namespaces) .Values.definedGroups }}{{ end }}
{{- range $documents }}
{{- $object := fromYaml . }}
{{- $metadata := merge $object.metadata (dict "labels" (dict "app.kubernetes.io/name" "platen")) }}
{{- if not (hasPrefix "Cluster" $object.kind) }}{{ $_ := set $metadata "namespace" $.Release.Namespace }}{{ end }}
{{- range $object.subjects }}{{ $_ := set . "namespace" $.Release.Namespace }}{{ end }}

{{- if and $.Values.kinds (eq $object.kind "ClusterRole") (eq $metadata.name "platen-owners") }}
  {{- $rules := list }}
  {{- range $object.rules }}{{ if not (has "*" .resources) }}{{ $rules = append $rules . }}{{ end }}{{ end }}
  {{- range $.Values.kinds }}
    {{- $group := splitList "/" .apiVersion | initial | join "" }}
    {{- $rules = append $rules (dict "apiGroups" (list $group) "resources" (list .resource) "verbs" (list "list" "watch")) }}
  {{- end }}
  {{- $_ := set $object "rules" $rules }}
{{- end }}

{{- if and (eq $object.kind "ClusterRole") (eq $metadata.name "platen-kinds") }}
  {{- $rule := last $object.rules }}
  {{- $_ := set $rule "apiGroups" (concat $rule.apiGroups ($.Values.definedGroups | default list) | uniq) }}
{{- end }}

{{- if and (eq $metadata.name "platen-kinds") (not $definesKinds) }}
{{- else if and $.Values.namespaces (eq $object.kind "ClusterRoleBinding") (eq $metadata.name "platen-owners") }}
  {{- $_ := set $object "kind" "RoleBinding" }}
  {{- range $.Values.namespaces }}
  {{- $_ := set $metadata "namespace" . }}
---
{{ toYaml $object }}
  {{- end }}
{{- else }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}

{{- /* Kubernetes keeps the events of cluster-scoped objects, such as those of a rollout, in `default`. */}}
{{- if and .Values.namespaces (not (has "default" .Values.namespaces)) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: platen-events
  namespace: default
  labels: {app.kubernetes.io/name: platen}
rules:
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: platen-events
  namespace: default
  labels: {app.kubernetes.io/name: platen}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: platen-events}
subjects:
  - {kind: ServiceAccount, name: platen, namespace: {{ .Release.Namespace | quote }}}
{{- end }}

{{- with .Values.chainReaders }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: platen-chains-reader
  labels: {app.kubernetes.io/name: platen}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: platen-chains-reader}
subjects:
  {{- range . }}
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: {{ quote . }}}
  {{- end }}
{{- end }}
