apiVersion: v1
items:
  - apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: store
      namespace: default
    spec:
      replicas: 2
      selector:
        matchLabels:
          app: store
      template:
        metadata:
          labels:
            app: store
        spec:
          containers:
            - image: store:1
              name: app
  - apiVersion: v1
    kind: Service
    metadata:
      name: store
      namespace: default
    spec:
      ports:
        - port: 80
          targetPort: 8080
      selector:
        app: store
  - apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata:
      name: store
      namespace: default
    spec:
      defaultBackend:
        service:
          name: store
          port:
            number: 80
      rules:
        - host: store.example.com
kind: List
