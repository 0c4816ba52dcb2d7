# Apply in each agents' namespace: kubectl -n NAMESPACE apply -f agent-egress.yaml
# Its pods then reach the firewall and DNS only. Add a rule for the model's API.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: only-through-mcpfw
spec:
  podSelector: {}
  policyTypes: [Egress]
  egress:
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: mcpfw}
          podSelector:
            matchLabels: {app.kubernetes.io/name: mcpfw}
      ports: [{port: 8080}]
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kube-system}
          podSelector:
            matchLabels: {k8s-app: kube-dns}
      ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
