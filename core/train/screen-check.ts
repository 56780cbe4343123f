// A screen that has gone blank or frozen is the env's failure. Scored, it would teach the policy that nothing works.
import type { Image } from '../model/chat/messages.js';
import { decodeFile } from '../model/images/decode.js';
import { fileOf } from '../model/images/image.js';
import type { Observation } from '../plugin/domain.js';
import type { Env, EnvSession } from '../plugin/slots.js';

/** Screens count as frozen when chance explains their stillness less often than this. */
const UNLIKELY = 1e-9;
/** The fewest actions on record, and the fewest distinct ones that changed nothing, from which that is judged. */
const KNOWN_ACTIONS = 32;
const STILL_ACTIONS = 8;
/** The share of a screen that is looked at first. A status bar or a title is in it. */
const TOP = 1 / 16;

/** An env may have asked about its screenshot already. */
const answers = new WeakMap<Image, Promise<boolean>>();

const isUniform = (rgb: Uint8Array): boolean => Buffer.compare(rgb.subarray(3), rgb.subarray(0, -3)) === 0;

async function hasOneColour(image: Image): Promise<boolean> {
  const [{ width, height }, file] = [image, fileOf(image)];
  if (width * height === 1) return false;
  if (!file) return isUniform(image.rgb);
  const top = await decodeFile(file.bytes, { width, height: Math.ceil(TOP * height) });
  return isUniform(top.rgb) && isUniform((await decodeFile(file.bytes)).rgb);
}

/** Whether all its pixels are equal. It keeps none, and of most files decodes only the top. */
export function isBlank(image: Image): Promise<boolean> {
  if (!answers.has(image)) answers.set(image, hasOneColour(image));
  return answers.get(image)!;
}

async function refuseBlank({ screenshot }: Observation): Promise<void> {
  if (screenshot && (await isBlank(screenshot))) throw new Error('the screenshot is blank: it has one colour (see grpo.check_screens)');
}

/** Per env, the actions of earlier rollout batches and those that changed the screen. */
const records = new WeakMap<Env, { actions: number; changes: number }>();

/** Watches the env's own screenshots, beneath any corruption, through one rollout batch. */
export class ScreenCheck {
  private actions = 0;
  private changes = 0;
  private readonly distinct = new Set<string>();

  constructor(private readonly env: Env) {}

  /** A blank screenshot throws. `session` is one that `checkedSession` made, so its methods need no `this`. */
  async wrap(session: EnvSession, task: string): Promise<EnvSession> {
    await refuseBlank(session.first);
    let last = session.first.screenshot?.hash;
    if (last === undefined) return session;
    return {
      ...session,
      step: async (action) => {
        const result = await session.step(action);
        await refuseBlank(result.observation);
        const hash = result.observation.screenshot?.hash;
        this.actions++;
        if (hash !== last) this.changes++;
        this.distinct.add(JSON.stringify([task, action]));
        last = hash;
        return result;
      },
    };
  }

  /** Ends the batch. One still screen proves nothing, so this gives a finding only if none moved in an env whose screens used to. */
  frozen(): string | undefined {
    const { actions, changes } = records.get(this.env) ?? { actions: 0, changes: 0 };
    const { size } = this.distinct;
    if (this.changes === 0 && actions >= KNOWN_ACTIONS && size >= STILL_ACTIONS && (1 - changes / (actions + 1)) ** size < UNLIKELY) {
      const share = Math.round((100 * changes) / actions);
      return `the screen is frozen: none of ${this.actions} actions changed it, where ${share}% used to (see grpo.check_screens)`;
    }
    records.set(this.env, { actions: actions + this.actions, changes: changes + this.changes });
    return undefined;
  }
}
