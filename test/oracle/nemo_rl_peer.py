"""Takes a JSON list of config files on stdin, and prints for each why NeMo RL refuses it, or null. It needs no GPU.

NeMo RL loads the file, validates it, makes its loss, and runs its set-up as far as the logger, before which it needs no cluster.
NEMO_RL_DIR names a checkout. Those of its libraries that are not installed are stood in for.
"""

import contextlib
import importlib.abc
import importlib.machinery
import json
import os
import sys
import typing
from unittest.mock import MagicMock

import typing_extensions

CHECKOUT = os.path.abspath(os.environ["NEMO_RL_DIR"])


class Absent(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, name, path, target=None):
        importer = sys._getframe(1)
        while "importlib" in importer.f_code.co_filename:
            importer = importer.f_back
        if importer.f_code.co_filename.startswith(CHECKOUT) and not name.startswith("nemo_rl"):
            return importlib.machinery.ModuleSpec(name, self, is_package=True)

    def create_module(self, spec):
        return MagicMock(__path__=[], __spec__=spec)

    def exec_module(self, module):
        pass


class Accepted(Exception):
    pass


sys.path.insert(0, CHECKOUT)
sys.meta_path.append(Absent())
# Before Python 3.12, pydantic takes only this one.
typing.TypedDict = typing_extensions.TypedDict

with contextlib.redirect_stdout(sys.stderr):
    from nemo_rl.algorithms import grpo
    from nemo_rl.algorithms.loss.loss_functions import ClippedPGLossFn
    from nemo_rl.utils.config import load_config, register_omegaconf_resolvers
    from omegaconf import OmegaConf


def refusal(file):
    try:
        config = grpo.MasterConfig(**OmegaConf.to_container(load_config(file), resolve=True))
        ClippedPGLossFn(config.loss_fn)
        grpo.setup(config, None, None, None)
    except Accepted:
        return None
    except Exception as error:
        return f"{type(error).__name__}: {error}"


register_omegaconf_resolvers()
grpo.Logger = MagicMock(side_effect=Accepted)
with contextlib.redirect_stdout(sys.stderr):
    answer = [refusal(file) for file in json.load(sys.stdin)]
print(json.dumps(answer))
