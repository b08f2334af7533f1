# One worker and one core in each pod, so that its readiness speaks for one event loop.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: antiphon
spec:
  selector:
    matchLabels:
      app: antiphon
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 25%
  template:
    metadata:
      labels:
        app: antiphon
    spec:
      terminationGracePeriodSeconds: 345 # the pause below, `drain_s`, and time to save
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app: antiphon
      containers:
        - name: server
          image: antiphon:0.1.0
          args: [agent.py]
          ports:
            - name: http
              containerPort: 8000
          envFrom:
            - secretRef:
                name: antiphon
          volumeMounts:
            - name: agent
              mountPath: /agent
          # No CPU limit: throttling stops the process for tens of milliseconds, which callers hear.
          resources:
            requests:
              cpu: "1"
              memory: 512Mi
            limits:
              memory: 1Gi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          startupProbe:
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 2
            failureThreshold: 1
          # Not /healthz, which says 503 when the pod is full: restarting it then would drop the most calls.
          livenessProbe:
            httpGet:
              path: /
              port: http
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 3
          lifecycle:
            preStop: # so that the balancer has stopped sending calls before they are refused
              sleep:
                seconds: 5
      volumes:
        - name: agent
          configMap:
            name: antiphon-agent
