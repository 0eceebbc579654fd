apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: catalog
spec:
  chart:
    spec:
      chart: web
      sourceRef:
        kind: HelmRepository
        name: platform-charts
      version: 1.4.2
  interval: 10m
  serviceAccountName: helm-installer
  values:
    image:
      repository: registry.example.com:5000/catalog
      tag: 2.1.0
    ingress:
      enabled: false
      hosts:
        - host: ""
          paths:
            - path: /
              pathType: Prefix
    replicaCount: 1
