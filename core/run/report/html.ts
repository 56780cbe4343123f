// A template tag that escapes what it is given, and the elements that every section uses.
/** Markup that this program wrote. Whatever else enters a template is escaped. */
export class Html {
  constructor(readonly text: string) {}
}

export type Content = Html | string | number | false | null | undefined | readonly Content[];

function render(content: Content): string {
  if (content instanceof Html) return content.text;
  if (Array.isArray(content)) return content.map(render).join('');
  if (content === false || content === null || content === undefined) return '';
  return String(content).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

export function html(parts: TemplateStringsArray, ...values: Content[]): Html {
  return new Html(parts.reduce((text, part, index) => text + render(values[index - 1]) + part));
}

/** In a narrow window, a row of more than two cells becomes a block in which each has its heading, unless `stacks` is false. */
export function tableOf(headings: readonly string[], rows: readonly (readonly Content[])[], { stacks = headings.length > 2 } = {}): Html {
  const cellOf = (cell: Content, index: number): Html =>
    stacks && index > 0 ? html`<td data-heading="${headings[index]}"><div>${cell}</div></td>` : html`<td>${cell}</td>`;
  const body = rows.map((row) => html`<tr>${row.map(cellOf)}</tr>`);
  const head = html`<thead><tr>${headings.map((heading) => html`<th>${heading}</th>`)}</tr></thead>`;
  return html`<div class="scroll"><table${stacks && html` class="stacks"`}>${head}<tbody>${body}</tbody></table></div>`;
}

export function section(id: string, title: string, ...content: Content[]): Html {
  return html`<section id="${id}"><h2>${title}</h2>${content}</section>`;
}

export function folded(summary: Content, content: Content, open = false): Html {
  return html`<details${open && ' open'}><summary>${summary}</summary>${content}</details>`;
}

export function swatch(colour: string): Html {
  return html`<i class="swatch" style="background:${colour}"></i>`;
}

export function legend(entries: readonly (readonly [label: string, colour: string])[]): Html {
  return html`<p class="legend">${entries.map(([label, colour]) => html`<span>${swatch(colour)}${label}</span>`)}</p>`;
}
