apiVersion: carto.run/v1alpha1
kind: Workload
metadata:
  name: shop
  labels:
    example.com/type: web
spec:
  source:
    git:
      url: https://git.example.com/shop.git
      ref:
        tag: v1.0.0
  env:
    - {name: CURRENCY, value: EUR}
