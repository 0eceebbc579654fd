apiVersion: v1
kind: ConfigMap
metadata:
  name: ${workload.metadata.name}-PART
  labels: '${workload.metadata.?labels.orValue({}).merge({"step": "PART"})}'
data:
  value: ${VALUE}
  manifest: |-
    ${cel.bind(app, workload.metadata.name, yaml.encode({
      "apiVersion": "apps/v1",
      "kind": "Deployment",
      "metadata": {"name": app, "labels": workload.metadata.?labels.orValue({}).merge({"role": "frontend"})},
      "spec": {
        "replicas": params.?replicas.orValue(3),
        "template": {"spec": {"containers": [{
          "name": "server",
          "image": "images.example.com/%s:stable".format([app]),
          ?"resources": workload.spec.?resources,
          "env": lists.range(8).map(index, {"name": "OPTION_" + string(index), "value": string(index * 100)}),
        }]}},
      },
    }))}
