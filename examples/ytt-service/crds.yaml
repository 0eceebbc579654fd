# Stand-ins for the kinds of a source controller and an image builder, so that the example needs neither.
# As with Flux's GitRepository, the older version has a field that the newer one dropped.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gitsources.builds.example.com
spec:
  group: builds.example.com
  scope: Namespaced
  names: {kind: GitSource, plural: gitsources}
  versions:
    - name: v1beta2
      served: true
      storage: false
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                url: {type: string}
                ref: {type: object, additionalProperties: {type: string}}
                timeout: {type: string, default: 60s}
                gitImplementation: {type: string}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                url: {type: string}
                ref: {type: object, additionalProperties: {type: string}}
                timeout: {type: string, default: 60s}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: imagebuilds.builds.example.com
spec:
  group: builds.example.com
  scope: Namespaced
  names: {kind: ImageBuild, plural: imagebuilds}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
