apiVersion: apps/v1
kind: Deployment
metadata:
  name: billing
spec:
  replicas: 4
  strategy:
    rollingUpdate:
      maxSurge: 50%
      maxUnavailable: 0
  template:
    spec:
      terminationGracePeriodSeconds: 60
      containers:
        - name: billing
          image: example.com/billing:1.4
          readinessProbe:
            initialDelaySeconds: 20
          lifecycle:
            preStop:
              exec:
                command: [sh, -c, sleep 5]
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: billing-scaler
spec:
  scaleTargetRef:
    name: billing
  minReplicaCount: 3
  maxReplicaCount: 24
  fallback:
    replicas: 6
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown:
          stabilizationWindowSeconds: 600
          policies:
            - type: Percent
              value: 10
              periodSeconds: 60
  triggers:
    - type: cpu
      metadata:
        value: "70"
    - type: kafka
      metadata:
        bootstrapServers: kafka.example.com:9092
        consumerGroup: billing
        topic: orders
        lagThreshold: "500"
