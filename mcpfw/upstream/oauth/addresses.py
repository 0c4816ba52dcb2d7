"""Which addresses a server may send the firewall to."""

from enum import IntEnum
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from mcpfw.protocol.hosts import is_public_host

_PRIVATE = tuple(
    map(ip_network, ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "198.18.0.0/15", "fc00::/7"))
)
_CLOUD_METADATA = frozenset(map(ip_address, ("100.100.100.200", "168.63.129.16", "fd00:ec2::254", "fd20:ce::254")))
_NAT64 = ip_network("64:ff9b::/96")


class Reach(IntEnum):
    """How near an address is. A server may name addresses that are no nearer than its own."""

    PUBLIC = 0
    PRIVATE = 1
    LOOPBACK = 2


def reach_of(text: str) -> Reach | None:
    """None for an address that no server may name: link-local, a cloud's metadata service, multicast and the like."""
    address = ip_address(text.partition("%")[0])
    if isinstance(address, IPv6Address):
        address = address.ipv4_mapped or (IPv4Address(address.packed[-4:]) if address in _NAT64 else address)
    if address in _CLOUD_METADATA:
        return None
    if address.is_loopback:
        return Reach.LOOPBACK
    if any(address in network for network in _PRIVATE):
        return Reach.PRIVATE
    return Reach.PUBLIC if is_public_host(str(address)) else None
