apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: antiphon
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: antiphon
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target:
          type: Utilization
          averageUtilization: 60
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: antiphon
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app: antiphon
