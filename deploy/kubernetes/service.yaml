apiVersion: v1
kind: Service
metadata:
  name: antiphon
spec:
  selector:
    app: antiphon
  ports:
    - name: http
      port: 80
      targetPort: http
