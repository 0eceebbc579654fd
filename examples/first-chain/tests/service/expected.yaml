apiVersion: v1
kind: Service
metadata:
  name: greeter
spec:
  ports:
    - port: 80
      targetPort: 8080
  selector:
    app: greeter
