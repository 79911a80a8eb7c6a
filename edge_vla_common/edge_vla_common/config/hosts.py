"""Checks on host names."""

import ipaddress


def is_this_machine(host: str) -> bool:
    """Whether a connection to this host stays on this machine.

    That includes 0.0.0.0 and ``::``, so it does not tell whether an address is safe to listen on.
    """
    host = host.rstrip(".")
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified
