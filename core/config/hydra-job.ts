// `${hydra:…}` and `${now:…}`: what Hydra would tell a job that starts here and now. No folder is made.
import { basename, extname, resolve } from 'node:path';
import { escapeInterpolation } from './interpolation.js';
import { merge } from './merge.js';
import { fromPlain, nodeAt, toPlain, type MapNode, type Origin } from './node.js';
import type { Assignment } from './override.js';
import { valueOf } from './python.js';
import { Resolution, type Environment, type Operator } from './resolve.js';
import { existing, taking, textOf } from './resolvers.js';
import { ValueError } from './scanner.js';

export interface HydraJob {
  /** The primary config. */
  readonly file: string;
  /** Without those of `hydra` itself. */
  readonly overrides: readonly Assignment[];
  readonly choices: ReadonlyMap<string, string | null>;
  /** In a sweep. */
  readonly number?: number;
  readonly start: Date;
}

const HYDRA: Origin = { kind: 'other', label: "Hydra's defaults" };
const STAMP = '${now:%Y-%m-%d}/${now:%H-%M-%S}';

/** Python's, in local time and the C locale. */
function strftime(pattern: string, time: Date): string {
  const digits = (value: number, count: number = 2): string => String(value).padStart(count, '0');
  const [weekday, month] = time.toDateString().split(' ') as [string, string];
  const [Y, m, d] = [String(time.getFullYear()), digits(time.getMonth() + 1), digits(time.getDate())];
  const [H, M, S] = [digits(time.getHours()), digits(time.getMinutes()), digits(time.getSeconds())];
  const [f, s] = [digits(time.getMilliseconds() * 1000, 6), String(Math.floor(time.getTime() / 1000))];
  const [F, T] = [`${Y}-${m}-${d}`, `${H}:${M}:${S}`];
  const codes: Record<string, string> = { Y, y: Y.slice(2), m, b: month, d, a: weekday, H, M, S, f, s, F, T, '%': '%' };
  return pattern.replace(/%(.?)/g, (whole, code: string) => {
    if (Object.hasOwn(codes, code)) return codes[code]!;
    throw new ValueError(`${whole} is not supported`, `the codes are %${Object.keys(codes).join(' %')}`);
  });
}

function overrideDirname(tree: MapNode, overrides: readonly Assignment[]): string {
  const node = nodeAt(tree, ['hydra', 'job', 'config', 'override_dirname']);
  const given = (toPlain(node) ?? {}) as { kv_sep?: string; item_sep?: string; exclude_keys?: string[] };
  const lines = overrides.filter(({ key }) => !given.exclude_keys?.includes(key)).map(({ origin }) => origin.text);
  return lines.sort().join(given.item_sep ?? ',').split('=').join(given.kv_sep ?? '=');
}

/** Hydra names a job after its script. There is none here, so the config's name stands in. */
function defaultsOf(tree: MapNode, { file, overrides, choices, number }: HydraJob): MapNode {
  const name = escapeInterpolation(basename(file, extname(file)));
  const isSweep = number !== undefined;
  const folder = isSweep ? '${hydra.sweep.dir},${hydra.sweep.subdir}' : '${hydra.run.dir}';
  const numbering = isSweep ? { num: number, id: String(number) } : { num: null, id: null };
  const hydra = {
    run: { dir: `outputs/${STAMP}` },
    sweep: { dir: `multirun/${STAMP}`, subdir: '${hydra.job.num}' },
    output_subdir: '.hydra',
    overrides: { task: overrides.map(({ origin }) => origin.text) },
    job: { name, config_name: name, override_dirname: overrideDirname(tree, overrides), ...numbering },
    runtime: { cwd: escapeInterpolation(process.cwd()), output_dir: `\${abspath:${folder}}`, choices: Object.fromEntries(choices) },
  };
  return fromPlain({ hydra }, HYDRA) as MapNode;
}

/** `tree` still has its `hydra` section, which is resolved only as far as it is read. A user's resolver of the same name wins. */
export function withHydraResolvers(environment: Environment, tree: MapNode, job: HydraJob): Environment {
  let whole: Resolution | undefined;
  const abspath: Operator = (parts, at, resolution) => resolve(...parts.map((part) => resolution.spell(part, at)));
  const hydra: Operator = ([key]) => {
    whole ??= new Resolution(merge(defaultsOf(tree, job), tree, { environment }), {
      ...environment,
      operators: new Map([...operators, ['abspath', abspath]]),
    });
    return valueOf(whole.wholeTree(existing(`hydra.${textOf(key, 'the key')}`, whole.root.child('hydra')!, whole)));
  };
  const now: Operator = ([pattern]) => strftime(textOf(pattern, 'the pattern'), job.start);
  const operators = new Map([['hydra', taking(1, 1, hydra)], ['now', taking(1, 1, now)], ...environment.operators]);
  return { ...environment, operators };
}
