"""Writes golden/hydra.json: small configs, and what Hydra composes from each or that it refuses them."""

import json
import math
import os
import tempfile
import warnings
from pathlib import Path

import hydra
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra._internal.hydra import Hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.types import RunMode
from omegaconf import OmegaConf

ENV = {"ORACLE_WORD": "blue", "ORACLE_EMPTY": "", "ORACLE_LIST": "[1, 2.0, a]", "ORACLE_REF": "${n}"}

ARITHMETIC = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "div": lambda a, b: a / b,
    "floordiv": lambda a, b: a // b,
    "max": lambda a, b: max(a, b),
    "min": lambda a, b: min(a, b),
}

# Each is the value of `v` in a file.
SCALARS = r"""
yes ; No ; ON ; oN ; y ; ~ ; Null ; None ; 2024-01-02 ; 017 ; 019 ; 0o7 ; 0x1f ; 0X1f ; -0b11 ; 1_0 ; 1:30 ; 01:30 ; 1:30.5 ; +7
1e3 ; 1.e3 ; 1.5E-3 ; .25 ; -.25 ; .2e1 ; .2e+1 ; 1. ; -0.0 ; -.INF ; .NaN ; nan ; 123456789012345678901234567890 ; 1e16 ; 0.00001
'1' ; "a\tb\u00e9" ; !!str 3 ; !!float 3 ; !!int "12" ; !!int x ; !thing 1 ; [a, {b: 1}] ; {2: a, 1: b} ; {a: 1, a: 2} ; [1 ; *none
{a: &x [1], b: *x} ; {a: &x {p: 1, q: 1}, b: &y {q: 2, r: 2}, c: {<<: [*x, *y], r: 3}} ; {<<: 1} ; {__proto__: {a: 1}} ; {~: 1}
"""

# Whole files that PyYAML reads otherwise than YAML 1.2 would.
LAYOUTS = ["a:\n  b: [\n  1,\n  2\n]\n", 'a: "x\n\ny"\nb: 1\n', "a: {\nb: 1\n}\n", "a: [1\nb: 2\n", 'a: "x"#c\n', "a: |\n  x", "a: |\n  x\n", ""]

VALUES = "n: 3\nf: 0.5\ns: text\nnone: null\nmiss: ???\nk: b\nl: [10, {x: 1}]\nm: {b: 2, a: '${.b}'}\n"

# Each is the value of `v`, beside VALUES.
INTERPOLATIONS = r"""
${n} ; ${ n } ; ${m} ; ${m.a} ; ${m[a]} ; ${l.1.x} ; ${l[1].x} ; ${l.2} ; ${l.x} ; ${m.${k}} ; ${m.${n}} ; ${.n} ; ${..n} ; ${n.x}
<${n}|${f}|${none}|${m}|${l}> ; ${miss} ; ${v} ; ${absent} ; ${toString} ; ${ ; ${} ; \${n} ; \\${n} ; \\\${n} ; a\b${n}\\ ; $${n}$
${oc.env:ORACLE_WORD} ; ${oc.env:ORACLE_EMPTY,x} ; ${oc.env:ORACLE_REF} ; ${oc.env:ORACLE_UNSET} ; ${oc.env:ORACLE_UNSET,1e3}
${oc.env:ORACLE_UNSET,null} ; ${oc.env:ORACLE_UNSET,} ; ${oc.env:ORACLE_UNSET, a b:c } ; ${oc.env:ORACLE_UNSET,'a, \'${n}\''}
${oc.env:ORACLE_UNSET,a=b} ; ${oc.env:ORACLE_WORD,${absent}} ; ${oc.decode:${oc.env:ORACLE_LIST}} ; ${oc.decode:${oc.env:ORACLE_REF}}
${oc.decode:'{a: 1, 2: [b]}'} ; ${oc.decode:3} ; ${oc.select:miss,1} ; ${oc.select:none,1} ; ${oc.select:n.x,1} ; ${oc.select:absent}
${oc.select:absent,${m}} ; ${oc.select:.m.a} ; ${oc.create:{a: ${n}}} ; ${oc.create:'[yes, 010]'} ; ${oc.dict.keys:m} ; ${oc.dict.keys:l}
${oc.dict.values:m} ; ${oc.deprecated:n} ; ${oc.deprecated:absent} ; ${nothing:1} ; ${add:${n},1} ; ${add:${n},1.0} ; ${add:a,b}
${add:1,null} ; ${add:1,2,3} ; ${sub:1,${f}} ; ${mul:${n},${add:1,1}} ; ${mul:ab,2} ; ${div:6,3} ; ${div:1,0} ; ${floordiv:-7,2}
${floordiv:1,0.1} ; ${max:1,1.0} ; ${min:2,1.5} ; ${min:a,1} ; ${mul:4294967297,4294967297}
"""

# Applied to VALUES. " & " separates the overrides of one case.
OVERRIDES = r"""
n=1.0 ; n=1e3 ; n=1_000 ; n=007 ; n=0x10 ; n=-INF ; n=TrUe ; n=yes ; n=NULL ; n= ; n= a b ; n='1' ; n="a\"b\\" ; n='a\nb' ; n=a\,b\=c
n=a=b ; n=é ; n=a#b ; n='a ; n='a'b ; n=[1, [2.0, 'x'], {a: b}] ; n=[1,] ; n={'a':1} ; n={1:a} ; n=1,2 ; n=${f} ; n=${oc.env:ORACLE_WORD}
n=${m.${k}} ; n=http://host:80/p ; n=int(2.9) ; n=float([1,'2']) ; n=str(true) ; n=bool(0) ; n=int(a) ; n=sort([3,1.5],reverse=true)
n=what(1) ; new=1 ; +new.deep=1 ; +n=1 ; ++n=1 ; +none=1 ; +miss=1 ; +n=[1] ; m={b:9} ; m={c:9} ; +m={c:9} ; m=[1] ; l={a:1} ; l=[1]
l.0=5 ; l.1.x=5 ; l.2=5 ; n.x=1 ; +n.x=1 ; ~n ; ~n=3.0 ; ~n=4 ; ~absent ; ~none ; ~m.a ; ~n & n=1 ; n=1 & n=2 ; n=??? ; +__proto__.a=1
constructor=1 ; n@p=1 ; n =1 ; n
"""

GROUPS = {
    "optim/sgd.yaml": "lr: 1\nmomentum: 0.9\n",
    "optim/adam.yaml": "defaults: [common, _self_]\nlr: 2\n",
    "optim/common.yaml": "lr: 0\neps: 8\n",
    "net/small.yaml": "defaults:\n  - act: relu\nwidth: 1\n",
    "net/big.yaml": "defaults:\n  - /optim@inner: sgd\n  - act: gelu\nwidth: 2\n",
    "net/act/relu.yaml": "name: relu\n",
    "net/act/gelu.yaml": "name: gelu\n",
    "trial/fast.yaml": "# @package _global_\ndefaults:\n  - override /optim: adam\nseed: 9\n",
    "trial/moved.yaml": "# @package a.b\nx: 1\n",
    "trial/late.yaml": "# a comment\n# @package _global_\nx: 1\n",
    "pair/sgd_small.yaml": "ok: true\n",
    "base.yaml": "seed: 0\nref: ${block}\nblock: {a: 1}\nitems: [1]\n",
}

# The primary's defaults list, the rest of that file, and the overrides.
DEFAULTS = [
    ("[{optim: sgd}]", "optim: {lr: 5}", ""),
    ("[_self_, {optim: sgd}]", "optim: {lr: 5}", ""),
    ("[{optim: sgd}]", "", "optim.eps=1 & optim=adam"),
    ("[{optim: sgd}]", "", "optim=[sgd,adam]"),
    ("[{optim: sgd}]", "", "optim={lr:3}"),
    ("[{optim: sgd}]", "", "optim=absent"),
    ("[{optim: sgd}]", "", "optim=null"),
    ("[{optim: sgd}]", "", "++optim=adam"),
    ("[{optim: sgd}]", "", "+optim=sgd"),
    ("[{optim: sgd}]", "", "~optim"),
    ("[{optim: sgd}]", "", "~optim=adam"),
    ("[{optim: sgd}]", "", "net=small"),
    ("[{optim: sgd}]", "seed: 1", "+trial=fast"),
    ("[{optim: sgd}]", "", "+trial=fast & optim=sgd"),
    ("[{optim: sgd}, {optim: adam}]", "", ""),
    ("[{optim: sgd}, {override optim: adam}]", "", ""),
    ("[{override optim: adam}, {optim: sgd}]", "", ""),
    ("[{optim: '???'}]", "", ""),
    ("[{optim: null}, {optional net: absent}]", "", ""),
    ("[{net: small}]", "", "net/act=gelu"),
    ("[{net: big}]", "", "optim@net.inner=adam"),
    ("[{net: big}]", "", "optim=adam"),
    ("[{net@model: small}]", "", "net/act@model.act=gelu"),
    ("[{optim@a: sgd}, {optim@_global_: adam}, {net@_group_.x: small}, optim/common@_here_]", "", ""),
    ("[{trial: moved}, trial/moved@c, trial/late]", "", ""),
    ("[{pair: '${optim}_${net}'}, {optim: sgd}, {net: small}]", "", ""),
    ("[{pair: '${seed}'}]", "seed: sgd_small", ""),
    ("[_self_, _self_]", "", ""),
    ("[{optim: sgd}, {override hydra/job_logging: disabled}]", "hydra: {run: {dir: x}}", "hydra.job.chdir=false"),
    ("[base]", "ref: {b: 2}\nseed: ???\nitems: [2]\nblock: {}", ""),
    ("[base]", "block: [1]", ""),
    ("[base]", "", "~ref.a"),
    ("[base]", "", "~ref.absent"),
    ("[base]", "seed: ${open", "seed=1"),
    ("[base]", "", "seed='${open' & seed=1"),
    ("[base]", "hydra: {run: {dir: 'out/${now:%Y-%m-%d}/${now:%H-%M-%S}_${hydra.job.name}/${hydra:job.num}'}}", ""),
    ("[base]", "block: null\nblock.a: 2", ""),
]

# Applied to a config of `optim: sgd`, `a: 0` and `b: 0`.
SWEEPS = r"""
a=1,2 & b=x,'y z' ; a=1,2 & b=3 & a=5,6 ; a=[1,2],{k:1.0} ; a=range(3) ; a=range(5,0,-2) ; a=range(0.1,0.5,0.1) ; a=range(0,1,0.3)
a=range(1,1) ; a=range(0,1,0) ; a=float(range(2)) ; a=str(choice(1,2)) ; a=choice('1',b) ; a=sort(10,9,1.5) ; a=sort(b,B,a,reverse=true)
a=sort(range(3,0,-1)) ; a=sort(1,a) ; a=tag(log,choice(1,2)) ; a=interval(0,1) ; optim=glob(*,exclude=c*) ; optim=sgd,absent ; +c=1,2 & ~b
"""


def rows(table):
    return [row.strip() for line in table.strip().splitlines() for row in line.split(" ; ")]


def words(row):
    return row.split(" & ") if row else []


def cases():
    for scalar in rows(SCALARS):
        yield {"topic": "yaml", "config": f"v: {scalar}\n", "args": []}
    for text in LAYOUTS:
        yield {"topic": "yaml", "config": text, "args": []}
    for text in rows(INTERPOLATIONS):
        yield {"topic": "interpolation", "config": f"{VALUES}v: {json.dumps(text)}\n", "args": []}
    for row in rows(OVERRIDES):
        yield {"topic": "overrides", "config": VALUES, "args": words(row)}
    for defaults, rest, row in DEFAULTS:
        yield {"topic": "defaults", "config": f"defaults: {defaults}\n{rest}\n", "args": words(row)}
    for row in rows(SWEEPS):
        yield {"topic": "sweeps", "config": "defaults: [{optim: sgd}]\na: 0\nb: 0\n", "args": words(row)}


def spelt(value):
    """JSON has no infinities."""
    if isinstance(value, dict):
        return {key: spelt(item) for key, item in value.items()}
    if isinstance(value, list):
        return [spelt(item) for item in value]
    return repr(value) if isinstance(value, float) and not math.isfinite(value) else value


def resolved(args):
    config = hydra.compose("config", args)
    return json.dumps(spelt(OmegaConf.to_container(config, resolve=True)), separators=(",", ":"), ensure_ascii=False)


def swept(args):
    instance: Hydra = GlobalHydra.instance().hydra
    instance.compose_config("config", args, run_mode=RunMode.MULTIRUN)
    parsed = OverridesParser.create(instance.config_loader).parse_overrides(args)
    return [resolved(job) for job in BasicSweeper.split_arguments(parsed, None)[0]]


def outcome(case, folder):
    """The JSON text of each composed config, which keeps key order and `1` against `1.0`; None when Hydra refuses."""
    (folder / "config.yaml").write_text(case["config"], encoding="utf-8")
    try:
        with hydra.initialize_config_dir(str(folder), version_base="1.3"):
            return swept(case["args"]) if case["topic"] == "sweeps" else [resolved(case["args"])]
    except Exception:
        return None


def main():
    warnings.simplefilter("ignore")
    os.environ.update(ENV)
    for name, operation in ARITHMETIC.items():
        OmegaConf.register_new_resolver(name, operation)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for path, text in GROUPS.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text, encoding="utf-8")
        lines = [json.dumps({**case, "expect": outcome(case, folder)}) for case in cases()]
    head = json.dumps({"hydra": hydra.__version__, "env": ENV, "files": GROUPS})[:-1]
    (Path(__file__).parent / "golden" / "hydra.json").write_text(head + ', "cases": [\n' + ",\n".join(lines) + "\n]}\n")


if __name__ == "__main__":
    main()
