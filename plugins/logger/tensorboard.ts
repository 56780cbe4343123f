// Writes TensorBoard's event files itself, so no Python is needed: each is a sequence of protobuf messages in TFRecord's framing.
import { appendFile, mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { BinaryWriter } from '@bufbuild/protobuf/wire';
import { definePlugin } from 'recipe-rl';
import schema from 'recipe-rl/schemas/logger/tensorboard.schema.json' with { type: 'json' };

/** Protobuf's wire types. */
const [VARINT, BITS_64, DELIMITED, BITS_32] = [0, 1, 2, 5];
const SESSION_START = 1;

/** CRC-32C, masked as in TFRecord files. */
function checksum(bytes: Uint8Array): Buffer {
  let crc = ~0;
  for (const byte of bytes) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0x82f63b78 : 0);
  }
  crc = ~crc;
  const masked = Buffer.alloc(4);
  masked.writeUInt32LE((((crc >>> 15) | (crc << 17)) + 0xa282ead8) >>> 0);
  return masked;
}

/** A record that holds an `Event` of event.proto. `body` writes the field that follows the time and the step. */
async function record(step: number, body: (event: BinaryWriter) => void): Promise<Buffer> {
  const wire = await import('@bufbuild/protobuf/wire');
  const event = new wire.BinaryWriter().tag(1, BITS_64).double(Date.now() / 1000).tag(2, VARINT).int64(step);
  body(event);
  const data = event.finish();
  const length = Buffer.alloc(8);
  length.writeBigUInt64LE(BigInt(data.length));
  return Buffer.concat([length, checksum(length), data, checksum(data)]);
}

function writeSummary(event: BinaryWriter, values: Readonly<Record<string, number>>): void {
  event.tag(5, DELIMITED).fork();
  for (const [name, value] of Object.entries(values)) {
    event.tag(1, DELIMITED).fork().tag(1, DELIMITED).string(name).tag(2, BITS_32).float(Math.fround(value)).join();
  }
  event.join();
}

export default definePlugin({
  slot: 'logger',
  name: 'tensorboard',
  schema,
  create() {
    let file: string;
    return {
      async open({ dir, step }) {
        const folder = join(dir, 'logs', 'tensorboard');
        await mkdir(folder, { recursive: true });
        // A file for each start, since a killed run may have left half a record. They are read in the order of their names.
        file = join(folder, `events.out.tfevents.${(Date.now() / 1000).toFixed(3)}`);
        await appendFile(file, await record(0, (event) => event.tag(3, DELIMITED).string('brain.Event:2')));
        // This makes TensorBoard forget the steps that a resumed run takes again.
        const start = await record(step + 1, (event) => event.tag(7, DELIMITED).fork().tag(1, VARINT).int32(SESSION_START).join());
        await appendFile(file, start);
      },
      log: async (step, values) => appendFile(file, await record(step, (event) => writeSummary(event, values))),
    };
  },
});
