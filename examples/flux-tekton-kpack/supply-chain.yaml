# Git → tests → image → Deployment. docs/guides/flux-tekton-kpack.md walks through it.
apiVersion: carto.run/v1alpha1
kind: ClusterSupplyChain
metadata:
  name: git-to-deployment
spec:
  selector:
    example.com/type: built
  strictParams: true
  params:
    - {name: registry, value: registry.example.com/apps}
    - {name: builder, value: default}
    - {name: pipeline, default: tests, description: The Tekton Pipeline that tests the source, schema: {type: string}}
    - {name: port, default: 8080, description: The port that the app listens on, schema: {type: integer}}
  resources:
    - name: source
      templateRef: {kind: ClusterSourceTemplate, name: flux-git}
    - name: tests
      templateRef: {kind: ClusterSourceTemplate, name: tekton-tests}
      sources: [{name: source, resource: source}]
    - name: image
      templateRef: {kind: ClusterImageTemplate, name: kpack-image}
      sources: [{name: tested, resource: tests}]
    - name: app
      templateRef: {kind: ClusterTemplate, name: built-deployment}
      images: [{name: built, resource: image}]
  outputs:
    commit: resources.tests.revision
    image: resources.image.image
