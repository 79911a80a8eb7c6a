"""Checks on host names."""

import ipaddress


def is_this_machine(host: str) -> bool:
    """Whether a connection to this host stays on this machine.

    True for 0.0.0.0 and ``::`` too, so do not use this to check that a listening address is safe.
    """
    host = host.rstrip(".")
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified
