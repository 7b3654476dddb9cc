# `make demo` serves the chart in web/ and applies this, with its own server's address as the repository.
apiVersion: landfall.dev/v1
kind: HelmRelease
metadata:
  name: web
spec:
  chart:
    repository: https://charts.example.com
    name: web
    version: 1.0.0
  values:
    replicas: 2
    image: registry.example.com/web:1.0
