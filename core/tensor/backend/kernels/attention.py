"""Fused attention, forward and backward, in Triton. Users get it as PTX, which NVIDIA's driver loads on any GPU from Ampere on.

    python attention.py check     compares it with PyTorch: on a GPU in bfloat16, or with TRITON_INTERPRET=1 on the CPU
    python attention.py build     writes attention.json.gz, which ../kernels.ts loads; it needs no GPU

It reads the tables of core/model/layers/attention.ts. The queries stand in blocks of `width`. Entry n of a block's table names a row of K
and V, which that block's queries FROM[n] <= i < TO[n] see. Q is [tokens, heads × size]; K and V are [rows, key heads × size].
There are no atomics, so a result repeats exactly. A head's size is given in eighths, from which the compiler knows that rows are aligned.
"""

import gzip
import json
import re
import sys
from pathlib import Path

import triton
import triton.language as tl

LOG2_E = tl.constexpr(1.4426950408889634)
# Finite, so that a padding query, which sees nothing, gives no NaN.
HIDDEN = tl.constexpr(-1e30)


@triton.jit
def load(base, rows, is_real, size, D: tl.constexpr):
    """A row is one head of one token."""
    column = tl.arange(0, D)[None, :]
    return tl.load(base + rows.to(tl.int64)[:, None] * size + column, is_real[:, None] & (column < size), 0.0)


@triton.jit
def store(base, rows, is_real, size, value, D: tl.constexpr):
    column = tl.arange(0, D)[None, :]
    tl.store(base + rows.to(tl.int64)[:, None] * size + column, value.to(base.dtype.element_ty), is_real[:, None] & (column < size))


@triton.jit
def query_tile(width, group, M: tl.constexpr):
    """M of the rows that share a block and a key head: the block, each row's query within it, its row of Q, and whether it exists."""
    tiles = tl.cdiv(width * group, M)
    # Later blocks of a prompt have more keys, so they start first.
    tile = tl.num_programs(0) - 1 - tl.program_id(0)
    block, at = tile // tiles, tile % tiles * M + tl.arange(0, M)
    query = at // group
    return block, query, ((block * width + query) * tl.num_programs(1) + tl.program_id(1)) * group + at % group, query < width


@triton.jit
def key_tile(KEYS, FROM, TO, entry, end, query):
    """For entries of the table: their rows of K and V, whether they exist, and which queries see them."""
    is_key = entry < end
    rows = tl.load(KEYS + entry, is_key, 0) * tl.num_programs(1) + tl.program_id(1)
    is_seen = (tl.load(FROM + entry, is_key, 0)[None, :] <= query[:, None]) & (query[:, None] < tl.load(TO + entry, is_key, 0)[None, :])
    return rows, is_key, is_seen


@triton.jit
def forward(Q, K, V, COUNTS, KEYS, FROM, TO, OUT, LSE, width, span, group, eighths, D: tl.constexpr, M: tl.constexpr, N: tl.constexpr):
    """LSE gets the logarithm, to base 2, of each softmax's denominator."""
    size = 8 * eighths
    scale = LOG2_E / tl.sqrt(size.to(tl.float32))
    block, query, rows, is_real = query_tile(width, group, M)
    q = load(Q, rows, is_real, size, D)
    most, total, mixed = tl.full([M], HIDDEN / 10, tl.float32), tl.zeros([M], tl.float32), tl.zeros([M, D], tl.float32)
    end = block * span + tl.load(COUNTS + block).to(tl.int32)
    for start in range(block * span, end, N):
        keys, is_key, is_seen = key_tile(KEYS, FROM, TO, start + tl.arange(0, N), end, query)
        scores = tl.where(is_seen, tl.dot(q, tl.trans(load(K, keys, is_key, size, D))) * scale, HIDDEN)
        new_most = tl.maximum(most, tl.max(scores, 1))
        shares, fade = tl.exp2(scores - new_most[:, None]), tl.exp2(most - new_most)
        mixed = tl.dot(shares.to(q.dtype), load(V, keys, is_key, size, D), mixed * fade[:, None])
        most, total = new_most, total * fade + tl.sum(shares, 1)
    total = tl.maximum(total, 1e-30)
    store(OUT, rows, is_real, size, mixed / total[:, None], D)
    tl.store(LSE + rows, most + tl.log2(total), is_real)


@triton.jit
def backward_q(
    Q, K, V, COUNTS, KEYS, FROM, TO, OUT, LSE, DOUT, DQ, DELTA, width, span, group, eighths,
    D: tl.constexpr, M: tl.constexpr, N: tl.constexpr,
):
    """DELTA gets Σ dout·out, which is the sum that softmax's gradient needs."""
    size = 8 * eighths
    scale = 1 / tl.sqrt(size.to(tl.float32))
    block, query, rows, is_real = query_tile(width, group, M)
    q, dout, lse = load(Q, rows, is_real, size, D), load(DOUT, rows, is_real, size, D), tl.load(LSE + rows, is_real, 0.0)
    delta = tl.sum(dout.to(tl.float32) * load(OUT, rows, is_real, size, D).to(tl.float32), 1)
    tl.store(DELTA + rows, delta, is_real)
    dq = tl.zeros([M, D], tl.float32)
    end = block * span + tl.load(COUNTS + block).to(tl.int32)
    for start in range(block * span, end, N):
        keys, is_key, is_seen = key_tile(KEYS, FROM, TO, start + tl.arange(0, N), end, query)
        k = load(K, keys, is_key, size, D)
        shares = tl.exp2(tl.where(is_seen, tl.dot(q, tl.trans(k)) * (scale * LOG2_E) - lse[:, None], HIDDEN))
        dscores = shares * (tl.dot(dout, tl.trans(load(V, keys, is_key, size, D))) - delta[:, None])
        dq = tl.dot(dscores.to(q.dtype), k, dq)
    store(DQ, rows, is_real, size, dq * scale, D)


@triton.jit
def backward_kv(Q, K, V, RANGES, LSE, DOUT, DELTA, DK, DV, tokens, group, eighths, D: tl.constexpr, M: tl.constexpr, N: tl.constexpr):
    """For M keys. RANGES is [tokens, 2]: the first query of all that sees a key, and the one after the last."""
    size = 8 * eighths
    scale = 1 / tl.sqrt(size.to(tl.float32))
    key = tl.program_id(0) * M + tl.arange(0, M)
    keys, is_key = key * tl.num_programs(1) + tl.program_id(1), key < tokens
    k, v = load(K, keys, is_key, size, D), load(V, keys, is_key, size, D)
    low, high = tl.load(RANGES + 2 * key, is_key, tokens), tl.load(RANGES + 2 * key + 1, is_key, 0)
    first, end = tl.min(low), tl.max(high)
    dk, dv = tl.zeros([M, D], tl.float32), tl.zeros([M, D], tl.float32)
    for head in range(group):
        for start in range(first, end, N):
            query = start + tl.arange(0, N)
            rows, is_real = (query * tl.num_programs(1) + tl.program_id(1)) * group + head, query < end
            q, dout = load(Q, rows, is_real, size, D), load(DOUT, rows, is_real, size, D)
            scores = tl.dot(k, tl.trans(q)) * (scale * LOG2_E) - tl.load(LSE + rows, is_real, 0.0)[None, :]
            shares = tl.exp2(tl.where((low[:, None] <= query[None, :]) & (query[None, :] < high[:, None]), scores, HIDDEN))
            dv = tl.dot(shares.to(q.dtype), dout, dv)
            dscores = shares * (tl.dot(v, tl.trans(dout)) - tl.load(DELTA + rows, is_real, 0.0)[None, :])
            dk = tl.dot(dscores.to(q.dtype), q, dk)
    store(DK, keys, is_key, size, dk * scale, D)
    store(DV, keys, is_key, size, dv, D)


# By the largest head size: each kernel's function, M, N, warps and stages. `decode` is for blocks of few queries.
TILES = {
    64: dict(
        forward=(forward, 128, 64, 4, 3),
        decode=(forward, 16, 64, 4, 3),
        backward_q=(backward_q, 128, 32, 4, 3),
        backward_kv=(backward_kv, 64, 32, 4, 3),
    ),
    128: dict(
        forward=(forward, 128, 32, 4, 3),
        decode=(forward, 16, 64, 4, 3),
        backward_q=(backward_q, 64, 32, 4, 3),
        backward_kv=(backward_kv, 64, 32, 4, 2),
    ),
}
# What a block of threads may have on the smallest GPUs that this serves (sm_86, sm_89 and sm_120).
MOST_SHARED_BYTES = 99 * 1024


def compiled(function, D, M, N, warps, stages):
    from triton.backends.compiler import GPUTarget

    types = {"COUNTS": "*i64", **dict.fromkeys("DMN", "constexpr")}
    types |= dict.fromkeys(["KEYS", "FROM", "TO", "RANGES"], "*i32") | dict.fromkeys(["LSE", "DELTA", "DQ", "DK", "DV"], "*fp32")
    signature = {name: types.get(name, "*bf16" if name.isupper() else "i32") for name in function.arg_names}
    aligned = {(at,): [["tt.divisibility", 16]] for at, kind in enumerate(signature.values()) if kind[0] == "*"}
    source = triton.compiler.ASTSource(function, signature, dict(D=D, M=M, N=N), aligned)
    built = triton.compile(source, GPUTarget("cuda", 80, 32), dict(num_warps=warps, num_stages=stages, ptx_version=80))
    # Line numbers would bring this file's path along.
    ptx = re.sub(r"(?m)^\s*(\.loc|\.file|//).*\n", "", built.asm["ptx"].split(".section")[0])
    parameters = len(re.findall(r"(?m)^\s*\.param ", ptx))
    return dict(entry=built.name, rows=M, threads=32 * warps, sharedBytes=built.metadata.shared, parameters=parameters, ptx=ptx)


def build():
    kernels = {D: {name: compiled(tile[0], D, *tile[1:]) for name, tile in tiles.items()} for D, tiles in TILES.items()}
    assert all(kernel["sharedBytes"] <= MOST_SHARED_BYTES for some in kernels.values() for kernel in some.values())
    Path(__file__).with_suffix(".json.gz").write_bytes(gzip.compress(json.dumps(kernels).encode(), mtime=0))


def tables_of(seen, width):
    """From a mask of [queries, keys]: COUNTS, KEYS, FROM and TO; and RANGES."""
    import torch

    def ranges(mask):
        first = mask.int().argmax(0)
        return torch.stack([first, first + mask.sum(0)], 1).int()

    keys = [block.any(0).nonzero()[:, 0] for block in seen.split(width)]
    rows = [torch.cat([some[:, None].int(), ranges(block[:, some])], 1) for some, block in zip(keys, seen.split(width))]
    table = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)
    return [torch.tensor([len(some) for some in keys]), *(table[..., at].contiguous() for at in range(3))], ranges(seen)


def check():
    import torch

    on_gpu = torch.cuda.is_available()
    torch.set_default_device("cuda" if on_gpu else "cpu")
    torch.manual_seed(0)
    # Runs of tokens, with the end of each one's subtree: a prompt, a turn with two replies, and another turn.
    tree = torch.tensor([end for length, end in [(41, 150), (29, 117), (30, 100), (17, 117), (33, 150)] for _ in range(length)])
    at = torch.arange(len(tree))
    masks = {"a tree": (at <= at[:, None]) & (at[:, None] < tree), "two images": (at < 70) == (at[:, None] < 70)}
    tokens, width, key_heads, group = len(tree), 50, 2, 3
    for (what, seen), (D, size), first in zip([*masks.items()] * 2, [(64, 64), (64, 16), (128, 80), (128, 128)], ["forward", "decode"] * 2):
        tables, ranges = tables_of(seen, width)
        shapes = [(tokens, heads, size) for heads in (key_heads * group, key_heads, key_heads, key_heads * group)]
        q, k, v, dout = (torch.randn(shape, dtype=torch.bfloat16 if on_gpu else torch.float32) for shape in shapes)
        out, (dq, dk, dv, lse, delta) = q * torch.nan, (torch.full(shape, torch.nan) for shape in [*shapes[:3], *[shapes[0][:2]] * 2])

        def launch(name, *arguments):
            function, M, N, warps, stages = TILES[D][name]
            tiles = triton.cdiv(tokens, M) if name == "backward_kv" else tokens // width * triton.cdiv(width * group, M)
            function[tiles, key_heads](q, k, v, *arguments, group, size // 8, D, M, N, num_warps=warps, num_stages=stages)

        launch(first, *tables, out, lse, width, tables[1].shape[1])
        launch("backward_q", *tables, out, lse, dout, dq, delta, width, tables[1].shape[1])
        launch("backward_kv", ranges, lse, dout, delta, dk, dv, tokens)
        leaves = [x.double().requires_grad_() for x in (q, k, v)]
        by_head = (x.transpose(0, 1)[None] for x in leaves)
        want = torch.nn.functional.scaled_dot_product_attention(*by_head, seen, enable_gqa=True)[0].transpose(0, 1)
        wanted = want.detach(), *torch.autograd.grad(want, leaves, dout.double())
        errors = [float((a - b).norm() / b.norm()) for a, b in zip((out, dq, dk, dv), wanted)]
        print(f"{what}, heads of {size}: out, dq, dk and dv are within", *(f"{error:.0e}" for error in errors))
        assert all(error < (1e-2 if on_gpu else 1e-5) for error in errors)


if __name__ == "__main__":
    {"check": check, "build": build}[sys.argv[1]]()
