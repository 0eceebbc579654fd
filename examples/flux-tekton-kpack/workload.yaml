apiVersion: carto.run/v1alpha1
kind: Workload
metadata:
  name: shop
  namespace: team
  labels:
    example.com/type: built
spec:
  serviceAccountName: stamper
  source:
    git:
      url: https://git.example.com/shop.git
      ref:
        branch: main
  build:
    env:
      - {name: BP_GO_TARGETS, value: ./cmd/shop}
