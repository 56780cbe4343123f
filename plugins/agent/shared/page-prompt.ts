// The lines that the agents for web pages put in their prompts.
import type { PageElement, Turn } from 'recipe-rl';

/** Such as `radio "tea" 2 checked`. With the number after the label, finding it is a plain copy, which a small model can learn. */
export function elementLine({ id, kind, text, value, checked, options }: PageElement): string {
  const label = text ? ` ${JSON.stringify(text)}` : '';
  const content = value ? ` = ${JSON.stringify(value)}` : '';
  return `${kind}${label}${content} ${id}${checked ? ' checked' : ''}${options ? ` of ${JSON.stringify(options)}` : ''}`;
}

/** The page already shows what earlier actions did, so one line stands for all earlier turns. */
export function repliesSoFar(history: readonly Turn[]): string[] {
  return history.length === 0 ? [] : [`So far: ${history.map(({ reply }) => reply.text.trim()).join(', ')}`];
}
