apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: shop
  namespace: team
spec:
  interval: 1m
  ref:
    branch: main
  url: https://git.example.com/shop.git
