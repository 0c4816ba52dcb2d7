# From the repository's root: docker build -f deploy/Dockerfile -t mcpfw:local .
FROM python:3.11-slim AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY mcpfw mcpfw
COPY filters/mcpfw_filters filters/mcpfw_filters
RUN python -m venv /opt/mcpfw \
 && /opt/mcpfw/bin/pip install --no-cache-dir --only-binary :all: -c constraints.txt .

FROM python:3.11-slim
COPY --from=build /opt/mcpfw /opt/mcpfw
COPY deploy/healthcheck.py /opt/mcpfw/healthcheck.py
RUN install -d -o 10001 -g 10001 -m 700 /var/lib/mcpfw
# On this address the firewall refuses to start without caller authentication.
ENV PATH=/opt/mcpfw/bin:$PATH \
    LISTEN_HOST=0.0.0.0 \
    OPERATOR_PORT=8081 \
    AUDIT_DB_PATH=/var/lib/mcpfw/audit.db
WORKDIR /etc/mcpfw
USER 10001:10001
VOLUME /var/lib/mcpfw
EXPOSE 8080 8081
HEALTHCHECK --interval=15s --timeout=5s --start-period=30s CMD ["python", "-I", "/opt/mcpfw/healthcheck.py"]
ENTRYPOINT ["mcpfw"]
CMD ["serve"]
