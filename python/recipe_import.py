"""Imports a user's code, given as a `.py` file or as a module's dotted name."""

import importlib
import importlib.util
import os
import sys


def load(module):
    if not module.endswith(".py"):
        sys.path.insert(0, os.getcwd())
        return importlib.import_module(module)
    sys.path.insert(0, os.path.dirname(module))
    # Registered under its own name where that is free, as pickle and dataclasses look classes up there.
    name = os.path.splitext(os.path.basename(module))[0]
    name = f"user_{name}" if name in sys.modules else name
    spec = importlib.util.spec_from_file_location(name, module)
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]
