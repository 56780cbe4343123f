// UI-TARS's desktop agent: every earlier screenshot and reply stays in the chat, and points are pixels of the resized screenshot.
import { definePlugin, InputError, type Message, type Observation } from 'recipe-rl';
import { loadImageProcessor, openModel, type ImageProcessor } from 'recipe-rl/experimental';
import type { RecipeConfig } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/agent/ui_tars.schema.json' with { type: 'json' };
import { callFor, parse, WAIT_SECONDS, type Size } from './actions.js';

const SYSTEM = 'You operate a desktop computer for its user.';

const BRIEF = `Carry out the task below, one step in each reply. After every step you get a new screenshot.

Reply in English, in this form:
Thought: a short plan, ending with the step that you take now and what it acts on
Action: exactly one call

The calls, where (x,y) is a pixel of the latest screenshot:
click(start_box='(x,y)')
left_double(start_box='(x,y)')
right_single(start_box='(x,y)')
drag(start_box='(x,y)', end_box='(x,y)')
scroll(start_box='(x,y)', direction='down')  # or up, left, right
hotkey(key='ctrl c')
type(content='text')  # a Python string; a final \\n presses Enter
wait()  # lets ${WAIT_SECONDS} seconds pass
finished(content='what was done')

Task: `;

function screenshotTurn({ screenshot }: Observation): Message {
  return { role: 'user', content: [{ type: 'image', image: screenshot! }] };
}

/** The memory plan comes before the tasks, but a desktop's options tell how many turns they have. */
function turnLimit({ env }: RecipeConfig): number | undefined {
  return ['osworld', 'waa'].includes(String(env.plugin)) ? (env['max_steps'] as number) : undefined;
}

export default definePlugin({
  slot: 'agent',
  name: 'ui_tars',
  schema,
  needs: ['sampler'],
  create(_options, context) {
    let processor: ImageProcessor | undefined;
    const sizeOf = ({ screenshot }: Observation): Size => processor!.targetSize(screenshot!);
    return {
      observes: ['screenshot'] as const,
      maxScreenshots: turnLimit(context.config),
      actions: ['tap', 'double_tap', 'right_click', 'hover', 'drag', 'scroll', 'type', 'hotkey', 'key_down', 'key_up', 'wait', 'noop'],
      // The model is open by now. To need it in `create` would fetch it before the agent has been checked against the env.
      async start() {
        // No API tells how a served model resizes a picture, so that is read from the small files of policy.model_name.
        const { config, sampler } = context;
        const files = sampler.served
          ? await openModel(config.policy.model_name, { revision: config.policy.revision ?? undefined })
          : context.modelFiles;
        processor = await loadImageProcessor(files);
        if (processor) return;
        const problem = `agent ui_tars needs the image settings of ${files.name}, which has no preprocessor_config.json`;
        throw new InputError(`${problem}\n  set policy.model_name to a Qwen VL model`);
      },
      messages: (observation, history) => [
        { role: 'system', content: SYSTEM },
        { role: 'user', content: BRIEF + observation.instruction },
        ...history.flatMap(({ observation: seen, reply }): Message[] => [
          screenshotTurn(seen),
          { role: 'assistant', content: reply.text, tokens: reply.tokens },
        ]),
        screenshotTurn(observation),
      ],
      parse: (reply, observation) => parse(reply, sizeOf(observation)),
      format: (action, observation) => `Thought: The next step is ${action.type}.\nAction: ${callFor(action, sizeOf(observation))}`,
    };
  },
});
