# Pre-generates an area for a CDN: kubectl apply -k deploy/kubernetes/bake
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# Also gives the Job its own ConfigMap, so that deleting the Job leaves the service's.
nameSuffix: -bake
resources:
  - job.yaml
  - volume.yaml
components:
  - ../worlds
