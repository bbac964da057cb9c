"""Prints the fields of a `variants.interpreter.Interpreter`. Any Python 3 may be given this."""
# ruff: noqa: PTH118, PTH120

import json
import os
import site
import sys
import sysconfig
from typing import Any


def this_python() -> "dict[str, Any]":
    has_user_site = bool(site.ENABLE_USER_SITE)
    scripts = [os.path.dirname(sys.executable), sysconfig.get_path("scripts")]
    layout = sysconfig.get_path("purelib", "posix_prefix", vars={"base": "/prefix"})
    sites = site.getsitepackages()
    if has_user_site:
        sites.insert(0, site.getusersitepackages())
        scripts.append(os.path.join(site.getuserbase(), "bin"))
    return {
        "executable": sys.executable,
        "base_executable": os.path.realpath(getattr(sys, "_base_executable", sys.executable)),
        "version": ".".join(map(str, sys.version_info[:3])),
        "extension_suffix": sysconfig.get_config_var("EXT_SUFFIX"),
        "prefix": sys.prefix,
        "sites": sites,
        "script_folders": scripts,
        "search_path": list(sys.path),
        "site_layout": os.path.relpath(layout, "/prefix"),
    }


if __name__ == "__main__":
    print(json.dumps(this_python()))
