"""Reading addresses that may be malformed."""

import ipaddress

from yarl import URL


def parse_url(text: str) -> URL | None:
    """None in place of the parser's error, which quotes the URL and so perhaps a password."""
    try:
        url = URL(text)
        _ = url.host  # decoded on first use, which fails for a name that is not valid IDNA
    except (ValueError, IndexError):  # yarl raises the second for `//[]@`
        return None
    return url


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def is_protected(url: str) -> bool:
    """Whether nobody on the network can change what this URL serves."""
    parsed = parse_url(url)
    if not (parsed and parsed.host):
        return False
    return parsed.scheme == "https" or (parsed.scheme == "http" and is_loopback(parsed.host))
