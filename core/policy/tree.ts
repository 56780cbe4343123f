import type { Patches, Prompt } from '../chat/types.js';
import type { Vision } from '../model/types.js';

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

  child(token: number, image?: TokenNode['image']): TokenNode {
    for (const child of this.children) if (child.token === token && child.image?.patches.hash === image?.patches.hash) return child;
    const child = new TokenNode(this, token, image);
    this.children.push(child);
    return child;
  }
}

/** Sequences with their common prefixes merged. Tokens are equal when their ids and their images' hashes are. */
export class PrefixTree {
  /** Stands before the first token; it is no token itself. */
  private readonly root: TokenNode;
  private readonly ends = new Map<Prompt, TokenNode>();

  constructor(private readonly vision: Pick<Vision, 'merge' | 'sequentialPositions'> = { merge: 1 }) {
    this.root = new TokenNode(undefined, -1, undefined, vision.sequentialPositions);
  }

  /** Returns the prompt's last token. */
  add(prompt: Prompt): TokenNode {
    let node = this.ends.get(prompt);
    if (node) return node;
    node = this.root;
    for (const { start, length, patches } of prompt.images) {
      const [across, down] = [patches.columns / this.vision.merge, patches.rows / this.vision.merge];
      while (node.depth < start) node = node.child(prompt.tokens[node.depth]!);
      for (let index = 0; index < length; index++) node = node.child(prompt.tokens[node.depth]!, { patches, index, across, down });
    }
    while (node.depth < prompt.tokens.length) node = node.child(prompt.tokens[node.depth]!);
    this.ends.set(prompt, node);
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
