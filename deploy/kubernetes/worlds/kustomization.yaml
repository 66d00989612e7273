# What the service and the bake Job share: your worlds and your image.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
# The name gets a hash of the files, so an edit rolls the pods and can be rolled back.
configMapGenerator:
  - name: terrain-worlds
    files:
      - example.toml
images:
  - name: terrain
    newName: registry.example.com/terrain
    newTag: 0.1.0
