// The other end of `decodeFileSync`.
import { workerData } from 'node:worker_threads';
import { messageOf } from '../../base/errors.js';
import { decodeFile, type DecoderLink, type DecoderReply } from './decode.js';

const { port, answered } = workerData as DecoderLink;

port.on('message', async (bytes: Uint8Array) => {
  const reply: DecoderReply = await decodeFile(bytes).catch((error: unknown) => ({ error: messageOf(error) }));
  port.postMessage(reply);
  Atomics.store(answered, 0, 1);
  Atomics.notify(answered, 0);
});
