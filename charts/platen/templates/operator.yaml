{{- range $shard := .Values.shards | default (list dict) }}
{{- $labels := dict "app.kubernetes.io/name" "platen" }}
{{- with $shard.name }}{{ $_ := set $labels "app.kubernetes.io/component" (print "shard-" .) }}{{ end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: platen{{ with $shard.name }}-shard-{{ . }}{{ end }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{ toJson $labels }}
spec:
  replicas: {{ $.Values.replicas }}
  selector:
    matchLabels: {{ toJson $labels }}
  template:
    metadata:
      {{- include "platen.podMetadata" (dict "labels" $labels "values" $.Values) | nindent 6 }}
    spec:
      serviceAccountName: platen
      {{- include "platen.podSpec" $ | nindent 6 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {{ toJson $labels }}}
      containers:
        - name: platen
          {{- include "platen.container" $ | nindent 10 }}
          args:
            - run
            - --leader-elect
            - --leader-election-namespace=$(POD_NAMESPACE)
            - --metrics-port=8080
            {{- if or $shard.name $.Values.namespaces }}
            - --shard-name={{ $shard.name | default "default" }}
            {{- end }}
            {{- with $shard.selector }}
            - {{ print "--shard-selector=" . | quote }}
            {{- end }}
            {{- range $.Values.namespaces }}
            - --namespace={{ . }}
            {{- end }}
            {{- if $.Values.kinds }}
            - --cache-miss-policy=fail
            {{- end }}
            {{- range $.Values.kinds }}
            - {{ printf "--cache-kind=%s/%s" .apiVersion .kind | quote }}
            {{- end }}
            {{- range $.Values.allowedClusters }}
            - {{ print "--allow-cluster=" . | quote }}
            {{- end }}
            {{- range $.Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            {{- range $.Values.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson $.Values.resources }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tmp
          emptyDir: {sizeLimit: 64Mi}
{{- if $.Values.podDisruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: platen{{ with $shard.name }}-shard-{{ . }}{{ end }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{ toJson $labels }}
spec:
  maxUnavailable: {{ toJson $.Values.podDisruptionBudget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{ toJson $labels }}
{{- end }}
{{- end }}
