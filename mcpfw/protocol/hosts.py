"""Host names and IP addresses, each in one spelling. Errors never quote the text."""

import ipaddress
import re

_MAX_NAME_LENGTH = 253
_NAME = re.compile(r"[a-z0-9_-]{1,63}(?:\.[a-z0-9_-]{1,63})*+")
_NUMBER = re.compile(r"[0-9]+|0x[0-9a-f]*")

# Listed here, since the answer of `is_global` depends on the release of Python.
_SPECIAL_NETWORKS = tuple(
    ipaddress.ip_network(network)
    for network in (
        *("0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16"),  # this host, and its link
        *("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10"),  # private and shared
        *("192.0.0.0/24", "192.88.99.0/24", "198.18.0.0/15", "224.0.0.0/3"),  # protocols, benchmarks, multicast
        *("192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24", "2001:db8::/32", "3fff::/20"),  # documentation
        *("2001::/23", "2002::/16"),  # these can wrap any IPv4 address
    )
)
_GLOBAL_IPV6 = ipaddress.ip_network("2000::/3")
_PRIVATE_ENDINGS = frozenset(
    (
        *("localhost", "localdomain", "localdomain4", "localdomain6", "local", "internal", "intranet", "private"),
        *("lan", "home", "corp", "arpa", "test", "svc", "consul", "docker"),
    )
)


def read_domain(text: str) -> str:
    """A DNS name in lower case. Raises `ValueError` for anything else, such as an IP address."""
    # IDNA 2003 and 2008 turn some names into different hosts, so only the `xn--` form is taken.
    if len(text) > _MAX_NAME_LENGTH or not text.isascii() or not _NAME.fullmatch(name := text.lower()):
        raise ValueError("the host is not an ASCII name")
    if _ends_in_number(name):
        raise ValueError("the host ends in a number")
    return name


def read_host(text: str) -> str:
    """A URL's host: a name without its final dot, four decimal numbers, or a short IPv6 address without brackets."""
    if text.startswith("[") and text.endswith("]"):
        return _ipv6(text[1:-1])
    if not _ends_in_number(text):
        return read_domain(text.removesuffix("."))
    try:
        return str(ipaddress.IPv4Address(text))
    except ValueError:
        raise ValueError("the IP address is not four decimal numbers") from None


def _ends_in_number(name: str) -> bool:
    """Some clients take such a name for an IP address: `127.1`, `0x7f.0.0.1`, `2130706433`."""
    return _NUMBER.fullmatch(name.rpartition(".")[2]) is not None


def _ipv6(text: str) -> str:
    try:
        address = ipaddress.IPv6Address(text)
    except ValueError:
        raise ValueError("the IPv6 address is not valid") from None
    if address.scope_id or address.ipv4_mapped or "." in text:
        raise ValueError("the IPv6 address has a zone, or stands for an IPv4 address")
    return address.compressed


def is_public_host(host: str) -> bool:
    """Whether a result of `read_host` looks like a host on the internet. No name is resolved."""
    if ":" in host or _ends_in_number(host):
        address = ipaddress.ip_address(host)
        is_unicast = address.version == 4 or address in _GLOBAL_IPV6
        return is_unicast and not any(address in network for network in _SPECIAL_NETWORKS)
    name, _, ending = host.rpartition(".")
    return bool(name) and ending not in _PRIVATE_ENDINGS
