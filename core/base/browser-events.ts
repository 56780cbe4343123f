import { channel } from 'node:diagnostics_channel';

/** What `recipe doctor` learns of browsers, whichever plugin uses them. */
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
