apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: checkout
spec:
  rules:
    - host: checkout.shop.example.com
      http:
        paths:
          - backend:
              service:
                name: checkout
                port:
                  name: http
            path: /
            pathType: Prefix
