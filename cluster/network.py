"""This host's addresses, and the network that a site chooses for MPI in the environment."""

import os
import socket
from contextlib import suppress
from ipaddress import IPv4Interface, IPv4Network

from sigfleet.common.errors import SigfleetError

INTERFACE_VARIABLE = "SIGFLEET_INTERFACE"
_RANKS_NETWORK = "OMPI_MCA_btl_tcp_if_include"
# Open MPI 5's name, and 4's.
_LAUNCHERS_NETWORK = ["PRTE_MCA_prte_if_include", "OMPI_MCA_oob_tcp_if_include"]


def chosen_interface() -> str | None:
    return os.environ.get(INTERFACE_VARIABLE) or None


def network_variables() -> dict[str, str]:
    """The environment variables that keep Open MPI on the chosen network."""
    if not (interface := chosen_interface()):
        return {}
    if not (addresses := addresses_on(interface)):
        raise SigfleetError(
            f"{socket.gethostname()} has no address on {interface}: {describe_interfaces()}"
        )
    # mpiexec refuses to be restricted to loopback.
    is_loopback = all(IPv4Interface(address).ip.is_loopback for address in addresses)
    names = [_RANKS_NETWORK, *([] if is_loopback else _LAUNCHERS_NETWORK)]
    return dict.fromkeys(names, str(_subnet(interface) or interface))


def addresses_on(interface: str | None) -> list[str]:
    """This host's addresses on an interface or subnet. With None, all that MPI might try."""
    if interface is None:
        return [str(address.ip) for _, address in _addresses() if not address.ip.is_loopback]
    subnet = _subnet(interface)
    return [
        str(address.ip)
        for name, address in _addresses()
        if (address.ip in subnet if subnet else name == interface)
    ]


def subnet_of(own_address: str) -> str:
    return next(str(each.network) for _, each in _addresses() if str(each.ip) == own_address)


def is_this_host(name: str) -> bool:
    name, own_name = name.rpartition("@")[2], socket.gethostname()
    if name in ("localhost", own_name, own_name.partition(".")[0]):
        return True
    with suppress(OSError, UnicodeError):
        address = IPv4Interface(socket.gethostbyname(name)).ip
        return address.is_loopback or any(each.ip == address for _, each in _addresses())
    return False


def describe_interfaces() -> str:
    return "it has " + ", ".join(f"{name} ({address})" for name, address in _addresses())


def _addresses() -> list[tuple[str, IPv4Interface]]:
    import psutil

    up = {name for name, state in psutil.net_if_stats().items() if state.isup}
    return [
        (name, IPv4Interface(f"{each.address}/{each.netmask or 32}"))
        for name, addresses in psutil.net_if_addrs().items()
        for each in addresses
        if name in up and each.family == socket.AF_INET
    ]


def _subnet(interface: str) -> IPv4Network | None:
    if "/" not in interface:
        return None
    try:
        return IPv4Network(interface, strict=False)
    except ValueError:
        raise SigfleetError(
            f"--interface {interface} is neither a name, such as eth0, nor an IPv4 subnet, such "
            "as 10.0.0.0/24"
        ) from None
