// How a plugin's browser reports to `recipe doctor`, without core knowing which plugins have one.
import { channel } from 'node:diagnostics_channel';

export type BrowserEvent =
  | { readonly type: 'launched'; readonly path: string; readonly version: string }
  | { readonly type: 'glyphs'; readonly characters: number };

const events = channel('recipe-rl:browser');

export function announce(event: BrowserEvent): void {
  events.publish(event);
}

/** Gives the function that stops listening. */
export function listen(listener: (event: BrowserEvent) => void): () => void {
  const receive = (event: unknown): void => listener(event as BrowserEvent);
  events.subscribe(receive);
  return () => events.unsubscribe(receive);
}
