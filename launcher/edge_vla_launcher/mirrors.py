"""Carries the user's pip and conda settings over to uv and rattler, which read neither."""

import configparser
import contextlib
import re
from collections.abc import Mapping
from pathlib import Path

_CHANNEL = "conda-forge"
_VARIABLE_FOR_PIP_SETTING = {
    "index-url": "UV_DEFAULT_INDEX",
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
    "proxy": "HTTPS_PROXY",
}


def download_variables(variables: Mapping[str, str]) -> dict[str, str]:
    """The variables to add for a download. Those that the user has set are left alone."""
    settings = _pip_settings(variables)
    added = {"UV_SYSTEM_CERTS": "1", "UV_HTTP_TIMEOUT": "300"}
    added |= {
        variable: settings[setting]
        for setting, variable in _VARIABLE_FOR_PIP_SETTING.items()
        if settings.get(setting)
    }
    if "UV_INDEX_URL" in variables:
        added.pop("UV_DEFAULT_INDEX", None)
    taken = {name.upper() for name in variables}
    return {name: value for name, value in added.items() if name not in taken}


def conda_channel(variables: Mapping[str, str]) -> str:
    """conda-forge, as the address of the user's mirror if there is one."""
    if alias := variables.get("CONDA_CHANNEL_ALIAS"):
        return f"{alias.rstrip('/')}/{_CHANNEL}"
    user = variables.get("HOME", "")
    files = [variables.get("CONDARC"), f"{user}/.mambarc", f"{user}/.condarc"]
    for file in filter(None, [*files, f"{user}/.config/conda/.condarc", "/etc/conda/.condarc"]):
        try:
            text = Path(file).read_text(errors="replace")
        except OSError:
            continue
        # There is no YAML parser yet. These are the three ways in which mirrors say to write it.
        address = r"""["']?((?:https?|file)://[^\s"']+?)/?"""
        for pattern in (
            rf"^\s+{_CHANNEL}:[ \t]*{address}",
            rf"^\s*-[ \t]*{address}/{_CHANNEL}/?",
            rf"^channel_alias:[ \t]*{address}",
        ):
            if found := re.search(pattern + r"""["']?[ \t]*(?:#.*)?$""", text, re.MULTILINE):
                return f"{found[1]}/{_CHANNEL}"
    return _CHANNEL


def _pip_settings(variables: Mapping[str, str]) -> dict[str, str]:
    """The settings of pip, in its own order of precedence."""
    user = variables.get("HOME", "")
    parser = configparser.RawConfigParser(strict=False)
    for file in (
        "/etc/xdg/pip/pip.conf",
        "/etc/pip.conf",
        f"{user}/.pip/pip.conf",
        f"{variables.get('XDG_CONFIG_HOME') or user + '/.config'}/pip/pip.conf",
        variables.get("PIP_CONFIG_FILE", ""),
    ):
        with contextlib.suppress(configparser.Error, UnicodeError):  # pip reports these itself.
            parser.read(file)
    settings = {
        key.replace("_", "-"): " ".join(value.split())
        for section in ("global", "install")
        if parser.has_section(section)
        for key, value in parser.items(section)
    }
    for name, value in variables.items():
        if name.startswith("PIP_"):
            settings[name[4:].lower().replace("_", "-")] = value
    return settings
