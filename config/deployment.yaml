apiVersion: apps/v1
kind: Deployment
metadata:
  name: platen
spec:
  replicas: 2
  template:
    spec:
      serviceAccountName: platen
      # The image names its user. OpenShift assigns one of its own, and refuses a Pod that asks for another.
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app.kubernetes.io/name: platen}}
      containers:
        - name: platen
          image: platen
          args: [run, --leader-elect, --leader-election-namespace=$(POD_NAMESPACE), --metrics-port=8080]
          env:
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
          ports:
            - {name: metrics, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            # Room for four ytt processes of 512 MiB, so that one which runs away fails alone.
            limits: {memory: 2560Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            # ytt reads its program from a file.
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tmp
          emptyDir: {sizeLimit: 64Mi}
