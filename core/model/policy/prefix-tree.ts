// Sequences as a tree of tokens, so that what they start with in common is computed and cached once.
import type { Patches, Prompt } from '../chat/messages.js';
import type { Vision } from '../layers/architecture.js';

/** One token, standing for every sequence that starts with the path to it. */
export class TokenNode {
  readonly children: TokenNode[] = [];
  readonly depth: number;
  /** The position of the text that follows this token, or that follows its image. */
  readonly next: number;
  /** Time, row and column. An image's tokens share their time, and text goes on after its longer side. */
  readonly position: readonly [number, number, number];
  /** Where its keys and values are, once it has been laid out. */
  slot = -1;
  /** In the key-value cache: how many need the path to it. */
  pins = 0;
  /** Where the cache has the recurrent layers' state after it. Only a pinned token has one. */
  state = -1;

  constructor(
    readonly parent: TokenNode | undefined,
    readonly token: number,
    /** For an image's token: which of the image's `across` × `down` tokens it is. */
    readonly image?: { readonly patches: Patches; readonly index: number; readonly across: number; readonly down: number },
    /** Whether an image's tokens take positions as text does. */
    private readonly sequential: boolean = parent?.sequential ?? false,
  ) {
    this.depth = parent ? parent.depth + 1 : 0;
    if (!image || sequential) {
      const at = parent?.next ?? -1;
      this.position = [at, at, at];
      this.next = at + 1;
      return;
    }
    const { index, across, down } = image;
    const start = index === 0 ? parent!.next : parent!.position[0];
    this.position = [start, start + Math.floor(index / across), start + (index % across)];
    this.next = start + Math.max(across, down);
  }

  knownChild(token: number, image?: TokenNode['image']): TokenNode | undefined {
    for (const child of this.children) if (child.token === token && child.image?.patches.hash === image?.patches.hash) return child;
    return undefined;
  }

  child(token: number, image?: TokenNode['image']): TokenNode {
    return this.knownChild(token, image) ?? this.children[this.children.push(new TokenNode(this, token, image)) - 1]!;
  }
}

/** Sequences with their common prefixes merged. Tokens are equal when their ids and their images' hashes are. */
export class PrefixTree {
  private readonly ends = new Map<Prompt, TokenNode>();

  /** `root` stands before the first token; it is no token itself. */
  constructor(
    private readonly vision?: Pick<Vision, 'merge' | 'sequentialPositions'>,
    readonly root = new TokenNode(undefined, -1, undefined, vision?.sequentialPositions),
  ) {}

  /** Returns the prompt's last token. */
  add(prompt: Prompt): TokenNode {
    if (!this.ends.has(prompt)) this.ends.set(prompt, this.follow(prompt, 'child'));
    return this.ends.get(prompt)!;
  }

  /** The last token of the longest start of the prompt that the tree has. */
  longestKnown(prompt: Prompt): TokenNode {
    return this.follow(prompt, 'knownChild');
  }

  private follow({ tokens, images }: Prompt, step: 'child' | 'knownChild'): TokenNode {
    const { merge = 1 } = this.vision ?? {};
    let node = this.root;
    for (let at = 0, next = 0; at < tokens.length; at++) {
      const { start = Infinity, length = 0, patches } = images[next] ?? {};
      const image =
        at < start ? undefined : { patches: patches!, index: at - start, across: patches!.columns / merge, down: patches!.rows / merge };
      if (at === start + length - 1) next++;
      const child = node[step](tokens[at]!, image);
      if (!child) break;
      node = child;
    }
    return node;
  }

  /** Depth first, so the tokens that see a token follow it without a gap. */
  nodes(): TokenNode[] {
    const order: TokenNode[] = [];
    const stack = this.root.children.toReversed();
    for (let node = stack.pop(); node; node = stack.pop()) {
      order.push(node);
      for (let i = node.children.length - 1; i >= 0; i--) stack.push(node.children[i]!);
    }
    return order;
  }
}
