# Two replicas, Valkey and a collector. Run ../prepare.sh first: see docs/operations.md.
name: mcpfw

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-replica: &replica
  <<: *confined
  image: mcpfw:local
  pull_policy: never
  environment:
    CALLERS_PATH: callers.yaml
    OPERATOR_HOST: 0.0.0.0
    OPERATOR_URL: http://localhost:8081
    APPROVAL_SIGNING_KEY_FILE: /run/secrets/signing_key
    AUDIT_CHAIN_KEY_FILE: /run/secrets/chain_key
    STATE_URL_FILE: /run/secrets/state_url
    METRICS_ENABLED: "true"
    OTEL_ENABLED: "true"
    OTEL_EXPORTER_OTLP_ENDPOINT: http://collector:4318
    AUDIT_OTLP_ENABLED: "true"
  secrets: [signing_key, chain_key, state_url]
  networks: [default, backend]
  depends_on: [valkey, collector]
  tmpfs: [/tmp]
  stop_grace_period: 40s # above DRAIN_SECONDS, with time to flush
  ulimits:
    nofile: 65536

services:
  firewall-a:
    <<: *replica
    build:
      context: ../..
      dockerfile: deploy/Dockerfile
    ports: ["127.0.0.1:8080:8080", "127.0.0.1:8081:8081"]
    volumes: ["./config:/etc/mcpfw:ro", "audit-a:/var/lib/mcpfw"]

  firewall-b:
    <<: *replica
    ports: ["127.0.0.1:8090:8080", "127.0.0.1:8091:8081"]
    volumes: ["./config:/etc/mcpfw:ro", "audit-b:/var/lib/mcpfw"]

  valkey:
    <<: *confined
    image: valkey/valkey:8-alpine
    user: "10002:10002"
    # Nothing is saved: an old snapshot could bring back a receipt that was used since.
    command: [valkey-server, /run/secrets/valkey.conf, --save, "", --maxmemory, 256mb, --maxmemory-policy, noeviction]
    secrets: [valkey.conf]
    networks: [backend]

  collector:
    <<: *confined
    image: otel/opentelemetry-collector:0.120.0
    command: [--config, /etc/collector.yaml]
    volumes: ["./collector.yaml:/etc/collector.yaml:ro"]
    networks: [default, backend]

networks:
  backend:
    internal: true

volumes:
  audit-a:
  audit-b:

secrets:
  signing_key: {file: secrets/signing_key}
  chain_key: {file: secrets/chain_key}
  state_url: {file: secrets/state_url}
  valkey.conf: {file: secrets/valkey.conf}
