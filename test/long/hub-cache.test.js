import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import t from 'tap';
import { openModel } from '#core/model/hub/open.js';
import { mockHub, useEnvironment } from '../support/mock-hub.js';

const python = process.env.RECIPE_PYTHON;
const options = { skip: !python && 'RECIPE_PYTHON does not name a Python with test/oracle/requirements.txt installed' };

const SCRIPT = `
import json
from huggingface_hub import hf_hub_download, scan_cache_dir
paths = [hf_hub_download("acme/tiny", file) for file in ["config.json", "model.safetensors"]]
print(json.dumps({"weights": paths[1], "warnings": [str(warning) for warning in scan_cache_dir().warnings]}))
`;

const clients = {
  huggingface_hub: async () => JSON.parse((await promisify(execFile)(python, ['-c', SCRIPT])).stdout),
  recipe: async () => ({ weights: (await (await openModel('acme/tiny')).weights())[0], warnings: [] }),
};

for (const noLinks of ['0', '1']) {
  for (const [writer, reader] of [Object.keys(clients), Object.keys(clients).reverse()]) {
    await t.test(`${reader} reads offline what ${writer} cached, ${noLinks === '1' ? 'without' : 'with'} links`, options, async (t) => {
      const hub = await mockHub(t, { 'config.json': '{}', 'model.safetensors': 'weights' });
      useEnvironment(t, { HF_HOME: t.testdir(), HF_ENDPOINT: hub.url, HF_HUB_DISABLE_XET: '1', HF_HUB_DISABLE_SYMLINKS: noLinks });
      const written = await clients[writer]();
      process.env.HF_HUB_OFFLINE = '1';
      t.strictSame(await clients[reader](), { weights: written.weights, warnings: [] });
      t.equal(readFileSync(written.weights, 'utf8'), 'weights');
    });
  }
}
