"""Writes golden/tables/: small data sets as pyarrow saves them."""

import datetime
import decimal
import io

import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from checkpoints import GOLDEN

folder = GOLDEN / "tables"
folder.mkdir(exist_ok=True)

rows = [{"prompt": 'Say "é, ü"\ntwice', "answer": "007", "level": 1}, {"prompt": "2 + 2?", "answer": "4", "level": 2}]
pq.write_table(pa.Table.from_pylist(rows), folder / "plain.parquet", row_group_size=1, compression="zstd")

png = io.BytesIO()
Image.new("RGB", (3, 2), (255, 0, 0)).save(png, "PNG")
chat = [{"role": "system", "content": "Count."}, {"role": "user", "content": "How many?"}]
rows = [
    {"prompt": chat, "reward_model": {"ground_truth": 2**60 + 1}, "images": [{"bytes": png.getvalue(), "path": None}]},
    {"prompt": chat[1:], "reward_model": {"ground_truth": 3}, "images": []},
]
pq.write_table(pa.Table.from_pylist(rows), folder / "verl.parquet")

decimals = [decimal.Decimal(text) for text in ("1234.567", "98765.4321", "-0.07", "33333.33")]
columns = {
    "prompt": pa.array([b"Old writers do not mark text."]),
    "single": pa.array([{"values": [0.1, 3.14]}], pa.struct([("values", pa.list_(pa.float32()))])),
    "decimal": pa.array([decimals], pa.list_(pa.decimal128(38, 18))),
    "date": [datetime.date(2024, 3, 15)],
    "time": [datetime.time(10, 30)],
    "picture": [png.getvalue()],
}
pq.write_table(pa.table(columns), folder / "types.parquet")

rows = [
    {"prompt": "Light it.", "note": None, "call": {"room": "hall"}, "truth": {"target": ["Oslo", "Christiania"]}, "tags": [("a", None)]},
    {"prompt": "Warm it.", "note": "x", "call": {"degrees": [19, None]}, "truth": {"total": 24, "numbers": [4, 6]}, "tags": []},
]
columns = {name: [row[name] for row in rows] for name in rows[0]}
columns["tags"] = pa.array(columns["tags"], pa.map_(pa.string(), pa.string()))
pq.write_table(pa.table(columns), folder / "padded.parquet")
