apiVersion: v1
kind: Namespace
metadata:
  name: platen-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
