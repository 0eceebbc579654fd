apiVersion: apps.carto.run/v1alpha1
kind: WebApp
metadata: {name: store}
spec: {image: "store:1", host: store.example.com}
