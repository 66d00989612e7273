apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: terrain
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: terrain }
  minReplicas: 3
  maxReplicas: 20
  metrics:
    # Not memory: a healthy replica's cache is always full.
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: 60 }
  behavior:
    # Each replica that goes takes its cache and its streams with it.
    scaleDown:
      stabilizationWindowSeconds: 600
      policies:
        - { type: Pods, value: 1, periodSeconds: 120 }
