// The episode viewer: a list of tasks, and each one's turns before and after training, side by side.
import type { Action, Point } from '../../plugin/domain.js';
import type { Collection, Scene, Side, ViewerData } from './episode-selection.js';
import type { ShownEpisode } from './shown-episode.js';

/** Runs in the page, from its source text, so it can use nothing outside itself. All that it shows enters as text nodes. */
export function viewer(): void {
  const json = document.getElementById('data')?.textContent;
  if (!json) return;
  const data = JSON.parse(json) as ViewerData;
  const [chooser, filter] = ['collection', 'filter'].map((id) => document.getElementById(id)) as [HTMLSelectElement, HTMLSelectElement];
  const [list, stage] = [document.getElementById('scenes')!, document.getElementById('scene')!];

  function make(tag: string, className: string, ...children: (Node | string)[]): HTMLElement {
    const element = Object.assign(document.createElement(tag), { className });
    element.append(...children);
    return element;
  }

  function shape(tag: string, attributes: Record<string, string | number>, ...children: Node[]): Element {
    const element = document.createElementNS('http://www.w3.org/2000/svg', tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
    element.append(...children);
    return element;
  }

  function overlay(action: Action | null): Element {
    const ring = ([x, y]: Point, r: number): Element => shape('circle', { cx: `${100 * x}%`, cy: `${100 * y}%`, r });
    const marks: Element[] = [];
    if (action && 'point' in action && action.point) marks.push(ring(action.point, 15), ring(action.point, 2));
    if (action && 'from' in action) {
      const [x1, y1, x2, y2] = [...action.from, ...action.to].map((share) => `${100 * share}%`) as [string, string, string, string];
      marks.push(shape('line', { x1, y1, x2, y2 }), ring(action.from, 3), ring(action.to, 10));
    }
    return shape('svg', { class: 'action' }, ...marks);
  }

  function actionText({ type, ...rest }: Action): string {
    const rounded = (_: string, value: unknown): unknown => (typeof value === 'number' ? Number(value.toFixed(3)) : value);
    return [type, ...Object.values(rest).map((value) => JSON.stringify(value, rounded))].join(' ');
  }

  function mark({ result }: Side): HTMLElement {
    const sign = { succeeded: '✓', failed: '✗', masked: '?', demonstrated: '·' }[result];
    const grade = result === 'succeeded' ? 'good' : result === 'demonstrated' ? 'note' : 'bad';
    return Object.assign(make('span', grade, sign), { title: result });
  }

  function turnView({ screenshot, action, reply, finish, prompt, prompt_tokens: tokens }: ShownEpisode['turns'][number]): HTMLElement[] {
    const source = screenshot === undefined ? undefined : data.pictures[screenshot];
    const done = action ? actionText(action) : finish === 'length' ? 'none: the reply was cut' : 'none: the reply does not parse';
    const details = make('details', '', make('summary', '', `Prompt, ${tokens} tokens`), make('pre', '', prompt));
    details.toggleAttribute('open', !source);
    const texts = [make('p', 'caption', 'Raw reply'), make('pre', 'reply', reply), make('p', 'caption', 'Action'), make('pre', '', done)];
    if (!source) return [make('div', 'said', details, ...texts)];
    const image = Object.assign(document.createElement('img'), { alt: 'what the agent saw', src: source });
    const frame = make('div', 'frame', make('div', 'screen', image, overlay(action)));
    frame.onclick = () => frame.classList.toggle('zoomed');
    return [frame, make('div', 'said', ...texts, details)];
  }

  function sideView(side: Side): { element: HTMLElement; show(turn: number): void } {
    const heading = make('h3', '', mark(side), ` ${side.label}`, make('span', 'note', ` ${side.note}`));
    if (!side.episode) return { element: make('article', '', heading, make('p', 'note', 'Only its outcome was kept.')), show: () => {} };
    const { reasons, task, turns } = side.episode;
    const why = make('dl', 'why', ...reasons.flatMap(([name, text]) => [make('dt', '', name), make('dd', '', text)]));
    const [body, position] = [make('div', 'turn'), make('p', 'note position')];
    const given = make('details', 'task', make('summary', '', "The task's data"), make('pre', '', task));
    const element = make('article', '', heading, position, body, why, given);
    const show = (turn: number): void => {
      const index = Math.min(turn, turns.length - 1);
      const credit = turns[index]?.credit;
      position.textContent = index < 0 ? 'No turn was played.' : `Turn ${index + 1} of ${turns.length}${credit ? `: ${credit}` : ''}`;
      body.classList.toggle('over', turn > index);
      body.replaceChildren(...(index < 0 ? [] : turnView(turns[index]!)));
    };
    return { element, show };
  }

  let move = (_by: number): void => {};

  function showScene({ title, sides }: Scene): void {
    const [views, episodes] = [sides.map(sideView), sides.flatMap(({ episode }) => episode ?? [])];
    const last = Math.max(1, ...episodes.map(({ turns }) => turns.length)) - 1;
    const [back, forward] = [make('button', 'back', '← Previous turn'), make('button', 'forward', 'Next turn →')];
    let turn = 0;
    move = (by) => {
      turn = Math.min(Math.max(turn + by, 0), last);
      back.ariaDisabled = String(turn === 0);
      forward.ariaDisabled = String(turn === last);
      for (const view of views) view.show(turn);
    };
    back.onclick = () => move(-1);
    forward.onclick = () => move(1);
    const instruction = episodes.find((episode) => episode.instruction)?.instruction ?? title;
    const head = make('header', '', make('p', 'instruction', instruction), back, forward);
    stage.replaceChildren(head, make('div', 'sides', ...views.map(({ element }) => element)));
    move(0);
  }

  function showScenes(scenes: readonly Scene[]): void {
    const buttons = scenes.map((scene) => {
      const button = make('button', '', ...scene.sides.map(mark), ` ${scene.title}`);
      button.title = scene.title;
      button.onclick = () => {
        for (const other of buttons) other.classList.toggle('chosen', other === button);
        showScene(scene);
      };
      return button;
    });
    list.replaceChildren(...buttons);
    stage.replaceChildren(make('p', 'note', 'None of these episodes is in the report.'));
    buttons[0]?.click();
  }

  function showCollection({ extent, filters, scenes }: Collection): void {
    const passing = (kind: string): readonly Scene[] => (kind === '' ? scenes : scenes.filter(({ kinds }) => kinds.includes(kind)));
    const options = filters.map(([kind, total]) => new Option(`${kind} (${passing(kind).length} of ${total})`, kind));
    document.getElementById('extent')!.textContent = extent;
    filter.replaceChildren(new Option('all', ''), ...options);
    filter.onchange = () => showScenes(passing(filter.value));
    showScenes(scenes);
  }

  chooser.append(...data.collections.map(({ title }) => make('option', '', title)));
  chooser.onchange = () => showCollection(data.collections[chooser.selectedIndex]!);
  document.getElementById('episodes')!.onkeydown = ({ key, target }) => {
    if (target !== chooser && target !== filter && (key === 'ArrowLeft' || key === 'ArrowRight')) move(key === 'ArrowLeft' ? -1 : 1);
  };
  showCollection(data.collections[0]!);
}
