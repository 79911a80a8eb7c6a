"""Passes the user's pip and conda mirror settings on to uv and rattler, which do not read them."""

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
    """The variables that give uv the user's pip settings, except any that are already set."""
    settings = _pip_settings(variables)
    uv_variables = {"UV_SYSTEM_CERTS": "1", "UV_HTTP_TIMEOUT": "300"}
    uv_variables |= {
        variable: settings[setting]
        for setting, variable in _VARIABLE_FOR_PIP_SETTING.items()
        if settings.get(setting)
    }
    if "UV_INDEX_URL" in variables:
        uv_variables.pop("UV_DEFAULT_INDEX", None)
    already_set = {name.upper() for name in variables}
    return {name: value for name, value in uv_variables.items() if name not in already_set}


def conda_channel(variables: Mapping[str, str]) -> str:
    """The URL of the user's conda-forge mirror, or else the plain channel name."""
    if alias := variables.get("CONDA_CHANNEL_ALIAS"):
        return f"{alias.rstrip('/')}/{_CHANNEL}"
    home_folder = variables.get("HOME", "")
    files = [variables.get("CONDARC"), f"{home_folder}/.mambarc", f"{home_folder}/.condarc"]
    for file in filter(
        None, [*files, f"{home_folder}/.config/conda/.condarc", "/etc/conda/.condarc"]
    ):
        try:
            text = Path(file).read_text(errors="replace")
        except OSError:
            continue
        # No YAML parser is installed yet. Match custom_channels, channels and channel_alias.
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
    """The user's pip settings, merged in pip's order of precedence."""
    home_folder = variables.get("HOME", "")
    parser = configparser.RawConfigParser(strict=False)
    for file in (
        "/etc/xdg/pip/pip.conf",
        "/etc/pip.conf",
        f"{home_folder}/.pip/pip.conf",
        f"{variables.get('XDG_CONFIG_HOME') or home_folder + '/.config'}/pip/pip.conf",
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
