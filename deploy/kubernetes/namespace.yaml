apiVersion: v1
kind: Namespace
metadata:
  name: mcpfw
  labels:
    pod-security.kubernetes.io/enforce: restricted
