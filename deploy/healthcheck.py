"""The image's health check: exits with 0 if the firewall that this folder's settings describe answers /health."""

import os
import ssl
import sys
from http.client import HTTPConnection, HTTPException, HTTPSConnection

from dotenv import dotenv_values


def main() -> None:
    settings = {**dotenv_values(".env", interpolate=False, encoding="utf-8-sig"), **os.environ}
    port = int(settings.get("LISTEN_PORT") or 8080)
    connection = HTTPConnection("127.0.0.1", port, timeout=3)
    if settings.get("TLS_CERT_PATH"):
        # The certificate is for the public name, and nothing secret is sent.
        unverified = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        unverified.check_hostname, unverified.verify_mode = False, ssl.CERT_NONE
        connection = HTTPSConnection("127.0.0.1", port, timeout=3, context=unverified)
    try:
        connection.request("GET", "/health")
        status = connection.getresponse().status
    except (OSError, HTTPException) as error:
        sys.exit(f"no answer on port {port}: {type(error).__name__}")
    if status != 200:
        sys.exit(f"/health answered {status}")


if __name__ == "__main__":
    main()
