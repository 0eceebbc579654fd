apiVersion: v1
items:
  - apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: checkout-eu
    spec:
      replicas: 2
      selector:
        matchLabels:
          app: checkout
          example.com/region: eu
      template:
        metadata:
          labels:
            app: checkout
            example.com/region: eu
        spec:
          containers:
            - env:
                - name: LOG_LEVEL
                  value: debug
                - name: REGION
                  value: eu
              image: registry.example.com/checkout:1.0.0
              name: app
              ports:
                - containerPort: 8080
              readinessProbe:
                tcpSocket:
                  port: 8080
          nodeSelector:
            topology.kubernetes.io/region: eu
  - apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: checkout-us
    spec:
      replicas: 2
      selector:
        matchLabels:
          app: checkout
          example.com/region: us
      template:
        metadata:
          labels:
            app: checkout
            example.com/region: us
        spec:
          containers:
            - env:
                - name: LOG_LEVEL
                  value: debug
                - name: REGION
                  value: us
              image: registry.example.com/checkout:1.0.0
              name: app
              ports:
                - containerPort: 8080
              readinessProbe:
                tcpSocket:
                  port: 8080
          nodeSelector:
            topology.kubernetes.io/region: us
kind: List
