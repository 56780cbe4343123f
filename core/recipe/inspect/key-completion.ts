// Shell completion of a config's keys and values. A slot offers the options of the plugin that fills it.
import { childOf, isMap, keysIn, nodeAt, withChild, type Node, type Path } from '../../config/node.js';
import { bundledModels } from '../../model/hub/open.js';
import { holdsSeveral } from '../../plugin/slots.js';
import { Catalog, isSlot, schemaAt, schemaOf, type Schema } from '../catalog.js';
import { withinStage } from '../keys.js';
import { pathCandidates, type Candidate } from './completion.js';
import type { Subject } from './subject.js';

/** What a config has at one key: the value, the schema, or both. */
interface KeyInfo {
  readonly node?: Node;
  readonly schema?: Schema;
}

const NO_FILES = /(?!)/;

export class KeyCompleter {
  private readonly catalog: Catalog;

  constructor(
    private readonly subject: Subject,
    private readonly cwd: string,
  ) {
    this.catalog = new Catalog(subject.recipe?.plugins ?? []);
  }

  /** The next step of a dotted key. `ending` follows a key that can take a value. */
  keys(typed: string, ending: '=' | ''): Candidate[] {
    const prefix = typed.slice(0, typed.lastIndexOf('.') + 1);
    const path = prefix.split('.').slice(0, -1);
    const groups = [...this.subject.choices.keys()].map((group) => ({ word: group + ending }));
    if (this.subject.recipe && prefix === 'stages.') return [...this.subject.stages.keys()].map((name) => ({ word: `stages.${name}.` }));
    const isStage = this.subject.recipe && path[0] === 'stages' && path.length === 2;
    const own = this.infoAt(path).flatMap(({ node, schema }) => {
      const names = [...keysIn(node), ...Object.keys(schema?.properties ?? {}), ...(isStage ? ['from'] : [])];
      return names.flatMap((name) => {
        if (name.includes('.') || (schema && name === 'recipe') || (isStage && name === 'stages')) return [];
        const [inner, child] = [schemaAt(schema, [name]), childOf(node, name)];
        const isSection = isMap(child) || inner?.type === 'object';
        const isChoice = inner?.enum !== undefined || (inner !== undefined && isSlot(name) && (path.length === 0 || isStage));
        const endings = [...(isSection ? ['.'] : []), ...(!isSection || isChoice ? [ending] : [])];
        return endings.map((end) => ({ word: prefix + name + end, description: inner?.description }));
      });
    });
    return [...groups, ...own];
  }

  override(typed: string): Candidate[] {
    const [, action = '', key = '', value] = /^(\+\+|\+|~)?([^=]*)(?:=(.*))?$/s.exec(typed)!;
    const withPrefix = (prefix: string, candidates: readonly Candidate[]): Candidate[] => {
      return candidates.map((candidate) => ({ ...candidate, word: prefix + candidate.word }));
    };
    if (value === undefined) return withPrefix(action, this.keys(key, action === '~' ? '' : '='));
    // The last item of a list or of a sweep.
    const last = /[^,[]*$/.exec(value)![0];
    return withPrefix(typed.slice(0, typed.length - last.length), this.values(key, last));
  }

  private infoAt(path: Path): KeyInfo[] {
    const { recipe, stages } = this.subject;
    const isStaged = recipe && path[0] === 'stages' && path.length > 1;
    const trees = [...stages].filter(([name]) => !isStaged || name === path[1]).map(([, { tree }]) => tree);
    const inner = isStaged ? path.slice(2) : path;
    return trees.map((tree) => {
      if (!recipe) return { node: nodeAt(tree, inner) };
      return { node: nodeAt(withChild(tree, 'from', undefined), inner), schema: schemaAt(schemaOf(tree, this.catalog), inner) };
    });
  }

  private values(key: string, typed: string): Candidate[] {
    const options = this.subject.options(key.split('@')[0]!);
    if (key !== '' && options.length > 0) return options.map((word) => ({ word }));
    const path = key.split('.');
    const inner = this.subject.recipe ? withinStage(path) : path;
    const [slot] = inner;
    if (this.subject.recipe) {
      if (slot === 'from') return [...this.subject.stages.keys()].map((word) => ({ word }));
      if (inner.join('.') === 'run.dir') return pathCandidates(typed, NO_FILES, this.cwd);
      if (inner.join('.') === 'policy.model_name') {
        return [...bundledModels().map((word) => ({ word })), ...(/^[./~]/.test(typed) ? pathCandidates(typed, NO_FILES, this.cwd) : [])];
      }
    }
    return this.infoAt(path).flatMap(({ node, schema }) => {
      const types = [schema?.type ?? typeof node?.value].flat();
      const members = schema && inner.length === 1 && holdsSeveral(slot!) ? this.catalog.names(slot!) : [];
      const words = [...(schema?.enum ?? members), ...(types.includes('boolean') ? [true, false] : [])];
      // Alone, `null` would be inserted where the user is about to type a number.
      const nothing = types.includes('null') && (words.length > 0 || typed !== '') ? [null] : [];
      const describe = (word: unknown): string | undefined => this.catalog.find(slot!, word)?.schema.description;
      return [...words, ...nothing].map((word) => ({ word: String(word), description: describe(word) }));
    });
  }
}
