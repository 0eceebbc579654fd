apiVersion: kpack.io/v1alpha2
kind: Image
metadata:
  name: shop
  namespace: team
spec:
  build:
    env:
      - name: BP_GO_TARGETS
        value: ./cmd/shop
  builder:
    kind: ClusterBuilder
    name: default
  serviceAccountName: app
  source:
    blob:
      url: http://source-controller.flux-system.svc.cluster.local./gitrepository/team/shop/0a1b2c3d.tar.gz
  tag: registry.example.com/apps/team/shop
