#@ load("@ytt:assert", "assert")
#@ load("@ytt:data", "data")
#@ load("@ytt:yaml", "yaml")

#@ owner = data.values.workload
#@ app = owner.metadata.name or assert.fail("the Workload has no name")

#@ def setting(key, fallback):
#@   if key in data.values.params:
#@     return data.values.params[key]
#@   end
#@   return fallback
#@ end

#@ def with_own_labels(**more):
#@   all = dict(owner.metadata.labels) if hasattr(owner.metadata, "labels") else {}
#@   all.update(more)
#@   return all
#@ end

#@ def rollout():
apiVersion: apps/v1
kind: Deployment
metadata:
  name: #@ app
  labels: #@ with_own_labels(role="frontend")
spec:
  replicas: #@ setting("replicas", 3)
  template:
    spec:
      containers:
        - name: server
          image: #@ "images.example.com/%s:stable" % app
          #@ if hasattr(owner.spec, "resources"):
          resources: #@ owner.spec.resources
          #@ end
          env:
            #@ for index in range(8):
            - name: #@ "OPTION_{}".format(index)
              value: #@ str(index * 100)
            #@ end
#@ end
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: #@ app + "-PART"
  labels: #@ with_own_labels(step="PART")
data:
  value: #@ VALUE
  manifest: #@ yaml.encode(rollout())
