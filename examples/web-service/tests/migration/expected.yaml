apiVersion: batch/v1
kind: Job
metadata:
  generateName: checkout-migrate-
spec:
  backoffLimit: 1
  template:
    spec:
      containers:
        - args:
            - migrate
          env:
            - name: LOG_LEVEL
              value: debug
          image: registry.example.com/checkout:1.0.0
          name: migrate
      restartPolicy: Never
