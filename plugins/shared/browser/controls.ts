// What a control of a web page is called in a list of elements. It is the same in every env, so a policy carries from one to another.
import type { PageElement } from 'recipe-rl';

export type Description = Omit<PageElement, 'id'>;
export type Describe = (control: HTMLElement) => Description;

/** Runs in the page, so it may use nothing outside its own body. Whatever is neither a field nor a button is a link. */
function describe(control: HTMLElement): Description {
  const textOf = (element: Element | undefined): string => (element?.textContent ?? '').replace(/\s+/g, ' ').trim();
  if (control instanceof HTMLInputElement || control instanceof HTMLTextAreaElement) {
    const field = { kind: control.type, text: textOf(control.labels?.[0]) };
    const toggles = control instanceof HTMLInputElement && ['radio', 'checkbox'].includes(control.type);
    return toggles ? { ...field, checked: control.checked } : { ...field, value: control.value };
  }
  return { kind: control instanceof HTMLButtonElement ? 'button' : 'link', text: textOf(control) };
}

/** The expression that calls `read` in a page, since a function cannot be an argument of `evaluate`. `data` must be JSON. */
export function withDescribe<Data>(read: (data: Data, describe: Describe) => unknown, data: Data): string {
  return `(${read})(${JSON.stringify(data)}, ${describe})`;
}
