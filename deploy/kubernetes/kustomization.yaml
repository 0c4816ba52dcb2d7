# Run ../prepare.sh first: see docs/operations.md. A change to a generated file replaces the pods, one at a time.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: mcpfw
resources: [namespace.yaml, firewall.yaml, valkey.yaml, network-policy.yaml]
images:
  - name: mcpfw
    newName: mcpfw # where you pushed the image
    newTag: local
configMapGenerator:
  - name: mcpfw-config
    files: [config/.env, config/catalog.json, config/policy.yaml, config/callers.yaml]
secretGenerator:
  - name: mcpfw-secrets
    files: [secrets/signing_key, secrets/chain_key, secrets/state_url]
  - name: valkey-secrets
    files: [secrets/valkey.conf]
