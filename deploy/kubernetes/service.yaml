# Headless, so that dns:///terrain:50051 gives a gRPC client every replica to balance over. A
# cluster IP would pin each client's one connection to one replica.
apiVersion: v1
kind: Service
metadata:
  name: terrain
  labels:
    app.kubernetes.io/name: terrain
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: terrain
  ports:
    - { name: grpc, port: 50051, targetPort: grpc, appProtocol: kubernetes.io/h2c }
