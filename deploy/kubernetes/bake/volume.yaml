# Every shard writes into this one folder.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: terrain-tiles
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: { storage: 10Gi }
