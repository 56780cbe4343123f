import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { ConfigError, compose, sweep } from '#core/config/index.js';
import { writeFolder } from '../../support/config-files.js';

const { env, files, cases } = JSON.parse(readFileSync(new URL('../../oracle/golden/hydra.json', import.meta.url), 'utf8'));
const file = join(writeFolder(t, files), 'config.yaml');

function outcome({ topic, config, args }) {
  writeFileSync(file, config);
  try {
    const configs = topic === 'sweeps' ? sweep(file, args, { env }).map((job) => job.compose()) : [compose(file, args, { env })];
    return configs.map((composed) => composed.format('json'));
  } catch (error) {
    if (error instanceof ConfigError) return null;
    throw error;
  }
}

for (const topic of new Set(cases.map((row) => row.topic))) {
  t.test(`as Hydra: ${topic}`, async (t) => {
    for (const row of cases.filter((other) => other.topic === topic)) {
      const subject = topic === 'defaults' ? row.config : row.config.trim().split('\n').at(-1);
      t.strictSame(outcome(row), row.expect, JSON.stringify([subject, ...row.args]));
    }
  });
}

t.test("as Hydra: a job's folders, name and time", async (t) => {
  const golden = JSON.parse(readFileSync(new URL('../../oracle/golden/hydra-job.json', import.meta.url), 'utf8'));
  const train = join(writeFolder(t, golden.files), 'train.yaml');
  const [year, month, ...rest] = golden.time;
  const start = new Date(year, month - 1, ...rest);
  t.intercept(globalThis, 'Date', { value: new Proxy(Date, { construct: () => start }) });
  for (const { args, multirun, expect } of golden.cases) {
    const configs = multirun ? sweep(train, args).map((job) => job.compose()) : [compose(train, args)];
    t.strictSame(configs.map((config) => JSON.parse(config.format('json').replaceAll(process.cwd(), '<cwd>'))), expect, args.join(' '));
  }
  t.throws(() => compose(train, ['hydra.run.dir=${out}']), /cycle/);
  t.throws(() => compose(train, ['cwd=${hydra:runtime.cdw}']), /there is no key hydra.runtime.cdw\n.*cwd/);
});
