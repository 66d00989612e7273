apiVersion: apps/v1
kind: Deployment
metadata:
  name: terrain
  labels: &labels
    app.kubernetes.io/name: terrain
spec:
  # The autoscaler owns `replicas`.
  selector:
    matchLabels: *labels
  # A gRPC client looks the Service up at most every 30 s. An old pod stays until every client has had
  # the chance to find the new one.
  minReadySeconds: 35
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  template:
    metadata:
      labels: *labels
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "50051"
    spec:
      automountServiceAccountToken: false
      # A Service named terrain-... would otherwise set TERRAIN_... variables.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: *labels
      containers:
        - name: terrain
          image: terrain
          args: [serve, /worlds]
          env:
            - { name: TERRAIN_LOG_FORMAT, value: json }
            # Time for the pod to leave the Service's endpoints before it stops listening.
            - { name: TERRAIN_DRAIN_DELAY, value: 5s }
            # gRPC clients look the Service up again only when they reconnect.
            - { name: TERRAIN_MAX_CONNECTION_AGE, value: 10m }
          ports:
            - { name: grpc, containerPort: 50051 }
          # The server sizes its threads and its cache to the limits.
          resources:
            requests: { cpu: "2", memory: 1Gi }
            limits: { cpu: "2", memory: 1Gi }
          # The port opens once the worlds are compiled and their templates built.
          startupProbe:
            grpc: { port: 50051 }
            periodSeconds: 1
            failureThreshold: 120
          readinessProbe:
            grpc: { port: 50051 }
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: { path: /healthz, port: grpc }
            periodSeconds: 10
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: worlds, mountPath: /worlds, readOnly: true }
      volumes:
        - name: worlds
          configMap: { name: terrain-worlds }
