apiVersion: carto.run/v1alpha1
kind: Workload
metadata:
  name: shop
  labels: {example.com/type: web-service}
spec:
  source:
    git: {url: "https://example.com/shop.git", ref: {branch: main}}
  params:
    - {name: account, value: shop}
  env:
    - {name: LOG_LEVEL, value: debug}
  resources:
    requests: {cpu: "0.5", memory: 1024Mi}
