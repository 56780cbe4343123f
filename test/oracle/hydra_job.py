"""Writes golden/hydra-job.json: what `${hydra:…}` and `${now:…}` give in an `@hydra.main` program, at a fixed time."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

TIME = [2024, 3, 5, 7, 8, 9]

PROGRAM = f"""
import datetime, json, hydra, hydra.core.utils
from omegaconf import OmegaConf

class Fixed(datetime.datetime):
    @classmethod
    def now(cls):
        return cls(*{TIME})

hydra.core.utils.datetime = Fixed

@hydra.main(version_base="1.3", config_path=".", config_name="train")
def main(config):
    print("CONFIG", json.dumps(OmegaConf.to_container(config, resolve=True)))

main()
"""

FILES = {
    "train.yaml": """defaults: [_self_, {optim: sgd}, {hydra: null}]
task: fit
seed: 1
cwd: ${hydra:runtime.cwd}
out: ${hydra:runtime.output_dir}/weights
job: ['${hydra:job.name}', '${hydra:job.config_name}', '${hydra:job.num}', '${hydra:job.id}', '${hydra:job.override_dirname}']
typed: ${hydra:overrides.task}
choice: ${hydra:runtime.choices.optim}
time: ${now:%y %b %a %F %T %f %%}
""",
    "optim/sgd.yaml": "lr: 1\n",
    "optim/adam.yaml": "lr: 2\n",
    "hydra/own.yaml": """run: {dir: 'logs/${task}/${now:%Y-%m-%d}_${now:%H-%M-%S}'}
sweep: {dir: 'logs/${hydra.job.name}', subdir: '${hydra.job.num}_${hydra.job.override_dirname}'}
job: {name: '${task}-job', config: {override_dirname: {kv_sep: '-', item_sep: _, exclude_keys: [task]}}}
job_logging: {handlers: {file: {filename: '${hydra.runtime.output_dir}/${task}.log'}}}
""",
}

CASES = [
    ([], False),
    (["seed=3", "optim=adam", "+extra=[1]"], False),
    (["hydra.run.dir=a/../b", "hydra.job.name=mine"], False),
    (["hydra=own", "task=test"], False),
    (["seed=1,2"], True),
    (["hydra=own", "task=test", "seed=1,2"], True),
]


def configs(folder, args, multirun):
    command = [sys.executable, "train.py", *(["--multirun"] if multirun else []), *args]
    printed = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout.replace(str(folder), "<cwd>")
    return [json.loads(line.removeprefix("CONFIG ")) for line in printed.splitlines() if line.startswith("CONFIG ")]


with tempfile.TemporaryDirectory() as name:
    folder = Path(name).resolve()
    for path, text in {**FILES, "train.py": PROGRAM}.items():
        (folder / path).parent.mkdir(exist_ok=True)
        (folder / path).write_text(text)
    cases = [{"args": args, "multirun": multirun, "expect": configs(folder, args, multirun)} for args, multirun in CASES]
(Path(__file__).parent / "golden" / "hydra-job.json").write_text(json.dumps({"time": TIME, "files": FILES, "cases": cases}) + "\n")
