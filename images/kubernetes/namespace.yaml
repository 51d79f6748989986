apiVersion: v1
kind: Namespace
metadata:
  name: fumehood
  labels: {pod-security.kubernetes.io/enforce: restricted}
