# The MCP server runs in this namespace, labelled mcpfw/role=upstream. Agents run in other namespaces.
# Nothing here takes a connection unless a policy below allows it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: deny-ingress
spec:
  podSelector: {}
  policyTypes: [Ingress]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: only-from-firewall
spec:
  podSelector:
    matchExpressions:
      - {key: mcpfw/role, operator: In, values: [upstream]}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: mcpfw}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: valkey
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: valkey}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: mcpfw}
      ports: [{port: 6379}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: firewall
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: mcpfw}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {mcpfw/role: agents}
      ports: [{port: 8080}]
    - from:
        - namespaceSelector:
            matchLabels: {mcpfw/role: operators}
      ports: [{port: 8081}]
  # Add a rule for each thing outside that you use: a collector, OPA, an identity provider, a webhook, a remote server.
  egress:
    - to:
        - podSelector:
            matchLabels: {mcpfw/role: upstream}
    - to:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: valkey}
      ports: [{port: 6379}]
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kube-system}
          podSelector:
            matchLabels: {k8s-app: kube-dns}
      ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
