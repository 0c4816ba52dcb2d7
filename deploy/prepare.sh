#!/bin/sh
# Run in the folder that `mcpfw init` wrote. Fills TARGET/config, which holds no secret, and TARGET/secrets.
# A second run refreshes the configuration and keeps the secrets.
set -eu
target=${1:?usage: prepare.sh TARGET}
[ ! -f servers.yaml ] || { echo "these files deploy one HTTP server; use a folder that mcpfw init URL wrote" >&2; exit 1; }
for file in .env catalog.json policy.yaml callers.yaml; do
    [ -f "$file" ] || { echo "no $file here; run mcpfw init URL, then mcpfw callers add NAME" >&2; exit 1; }
done

install -d -m 755 "$target/config"
install -m 644 catalog.json policy.yaml callers.yaml "$target/config"
# The folder guards the secrets. The files must be readable by each container's own user.
install -d -m 700 "$target/secrets"
umask 022

secret='^[[:space:]]*(export +)?([A-Z_]+_(TOKEN|KEY|SECRET)|UPSTREAM_HEADERS|APPROVAL_WEBHOOK_URL|STATE_URL)(_FILE)? *='
if grep -Eq "^[^#=]*= *(\"[^\"]*|'[^']*)\$" .env; then
    echo ".env has a value of several lines; give it as a _FILE secret instead" >&2
    exit 1
fi
grep -E '^[[:space:]]*(export +)?[A-Z0-9_]+ *=' .env | grep -Ev "$secret" > "$target/config/.env"
grep -Eo "$secret" .env | tr -d = | grep -Ev 'APPROVAL_SIGNING_KEY|AUDIT_CHAIN_KEY' |
    sed 's/$/ was left out; give it to the deployment in its _FILE form/' >&2

cd "$target/secrets"
[ -s signing_key ] || openssl rand -hex 32 > signing_key
[ -s chain_key ] || openssl rand -hex 32 > chain_key
if [ ! -s state_url ]; then
    password=$(openssl rand -hex 32)
    echo "requirepass $password" > valkey.conf
    echo "redis://:$password@valkey:6379/0" > state_url
fi
