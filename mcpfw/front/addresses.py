"""The address that a request came from, as far as it can be trusted."""

from collections.abc import Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address

from aiohttp import web


def client_address(request: web.BaseRequest, proxies: Sequence[IPv4Network | IPv6Network]) -> str:
    """The last hop that is not a trusted proxy. Whatever stands before it, the client may have written."""
    if not proxies:
        return request.remote or ""
    address = _parsed(request.remote or "")
    hops = ",".join(request.headers.getall("X-Forwarded-For", ())).split(",")
    while hops and address and any(address in proxy for proxy in proxies) and (hop := _parsed(hops.pop().strip())):
        address = hop
    return str(address)


def _parsed(hop: str) -> IPv4Address | IPv6Address | None:
    if hop.startswith("["):
        hop = hop[1:].partition("]")[0]
    elif hop.count(":") == 1:  # some proxies add the port
        hop = hop.partition(":")[0]
    try:
        address = ip_address(hop)
    except ValueError:
        return None
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address
