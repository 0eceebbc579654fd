apiVersion: apps/v1
kind: Deployment
metadata:
  name: greeter
spec:
  replicas: 2
  selector:
    matchLabels:
      app: greeter
  template:
    metadata:
      labels:
        app: greeter
    spec:
      containers:
        - image: registry.example.com/greeter:1.0.0
          name: app
          readinessProbe:
            tcpSocket:
              port: 8080
