apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
  namespace: team
spec:
  selector:
    matchLabels:
      app: shop
  template:
    metadata:
      labels:
        app: shop
    spec:
      containers:
        - image: registry.example.com/apps/team/shop@sha256:4e5f6a7b
          name: app
          readinessProbe:
            tcpSocket:
              port: 8080
      serviceAccountName: app
