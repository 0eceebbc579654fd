apiVersion: tekton.dev/v1
kind: PipelineRun
metadata:
  generateName: shop-tests-
  namespace: team
spec:
  params:
    - name: source-url
      value: http://source-controller.flux-system.svc.cluster.local./gitrepository/team/shop/0a1b2c3d.tar.gz
    - name: source-revision
      value: main@sha1:0a1b2c3d
  pipelineRef:
    name: tests
  taskRunTemplate:
    serviceAccountName: app
