apiVersion: batch/v1
kind: Job
metadata:
  name: terrain
spec:
  completionMode: Indexed
  # Keep this equal to --shards.
  completions: 4
  parallelism: 4
  # A pod that is run again keeps the files that are already there.
  backoffLimit: 8
  ttlSecondsAfterFinished: 86400
  template:
    metadata:
      labels:
        app.kubernetes.io/name: terrain-bake
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: bake
          image: terrain
          args:
            - bake
            - /worlds/example.toml
            - --output=/baked
            - --area=-8192,-8192,8192,8192
            - --lods=0-3
            - --formats=packed
            - --shards=4
          resources:
            requests: { cpu: "2", memory: 512Mi }
            limits: { cpu: "2", memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: worlds, mountPath: /worlds, readOnly: true }
            - { name: baked, mountPath: /baked }
      volumes:
        - name: worlds
          configMap: { name: terrain-worlds }
        - name: baked
          persistentVolumeClaim: { claimName: terrain-tiles }
