import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { floats } from '#core/tensor/data.js';
import { writeTensors } from '#core/tensor/safetensors.js';
import { readTensors, temporaryFolder } from '../../support/golden.js';

t.test('bfloat16 rounds to nearest, ties to even', async (t) => {
  // Its values from 1 to 2 are 2⁻⁷ apart.
  const gap = 2 ** -7;
  const table = [
    [1 + 0.49 * gap, 1],
    [1 + 0.5 * gap, 1],
    [1 + 0.51 * gap, 1 + gap],
    [1 + 1.5 * gap, 1 + 2 * gap],
    [-1 - 1.5 * gap, -1 - 2 * gap],
    [2 - 0.25 * gap, 2],
    [-Infinity, -Infinity],
    [NaN, NaN],
  ];
  const file = join(temporaryFolder(t), 'x.safetensors');
  writeTensors(file, new Map([['x', floats(table.map(([given]) => given))]]), { dtype: 'bfloat16' });
  t.strictSame([...readTensors(file).get('x').data], table.map(([, rounded]) => rounded));
});

t.test('float16 is read as IEEE 754 defines it, also from an odd offset', async (t) => {
  const table = [[0x3c00, 1], [0xc000, -2], [0x7bff, 65504], [0x0400, 2 ** -14], [0x0001, 2 ** -24], [0xfc00, -Infinity], [0x7e00, NaN]];
  const json = JSON.stringify({ x: { dtype: 'F16', shape: [table.length], data_offsets: [0, 2 * table.length] } }).padEnd(101);
  const length = BigUint64Array.of(BigInt(json.length));
  const file = join(temporaryFolder(t), 'x.safetensors');
  const values = Uint16Array.from(table, ([bits]) => bits);
  writeFileSync(file, Buffer.concat([length.buffer, json, values.buffer].map((part) => Buffer.from(part))));
  t.strictSame([...readTensors(file).get('x').data], table.map(([, value]) => value));
});
