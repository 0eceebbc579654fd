# Optional: the dashboard, beside the operator of platen.yaml. Its account has no role, and needs
# none: every read is made with the user's own token. Put TLS in front of it before exposing it.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: platen-dashboard
  namespace: platen-system
---
apiVersion: v1
kind: Service
metadata:
  name: platen-dashboard
  namespace: platen-system
spec:
  selector:
    app.kubernetes.io/name: platen-dashboard
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: platen-dashboard
  namespace: platen-system
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: platen-dashboard
  template:
    metadata:
      labels:
        app.kubernetes.io/name: platen-dashboard
    spec:
      serviceAccountName: platen-dashboard
      # The image names its user. OpenShift assigns one of its own, and refuses a Pod that asks for another.
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: dashboard
          image: platen:0.3.0
          args: [dashboard, "--listen=0.0.0.0:8088"]
          ports:
            - {name: http, containerPort: 8088}
          readinessProbe:
            httpGet: {path: /healthz, port: http}
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 768Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
