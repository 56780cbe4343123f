// The <think> block that opens the replies of a reasoning model. Its template may open the block in the prompt, or open and close it.

export const [THINK, THINK_END] = ['<think>', '</think>'];
/** In characters, with the white space in and after an empty one. */
const LONGEST_BLOCK = 64;

/** The open or empty block that `text` ends in, or else ''. Some templates write an empty one as its closing tag alone. */
export function finalBlock(text: string): string {
  const tail = text.slice(-LONGEST_BLOCK);
  return /(<think>\s*(<\/think>\s*)?|<\/think>\s*)$/.exec(tail)?.[0] ?? '';
}

export function withoutFinalBlock(text: string): string {
  return text.slice(0, text.length - finalBlock(text).length);
}

export function leavesBlockOpen(text: string): boolean {
  return text.lastIndexOf(THINK) > text.lastIndexOf(THINK_END);
}

/** `isOpen`: the prompt has opened the block. One that is never closed takes up the whole reply. */
export function splitReasoning(reply: string, isOpen: boolean): { readonly reasoning: string; readonly answer: string } {
  const opening = /^\s*<think>/.exec(reply)?.[0];
  if (opening === undefined && !isOpen) return { reasoning: '', answer: reply };
  const [reasoning, ...rest] = reply.slice(opening?.length).split(THINK_END);
  return { reasoning: reasoning!.trim(), answer: rest.join(THINK_END).replace(/^\n+/, '') };
}
