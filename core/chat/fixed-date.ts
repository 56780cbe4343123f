// Some chat templates print today's date. It is read once, so that a run's prompts do not change at midnight.
import { InputError } from '../errors.js';

/** The local day on which the process began, as transformers would print it. */
const STARTED = new Date(Date.now() - 60_000 * new Date().getTimezoneOffset()).toJSON().slice(0, 10);

/** A template's `strftime_now`, at midnight of `today`, in the C locale. */
export function fixedStrftime(today: unknown = STARTED): (format: string) => string {
  const date = new Date(`${String(today)}T00:00Z`);
  if (date.toJSON()?.slice(0, 10) !== today) {
    throw new InputError(`policy.tokenizer.chat_template_kwargs.today is ${JSON.stringify(today)}\n  write a date as '${STARTED}'`);
  }
  const [Y, m, d] = String(today).split('-');
  const named = (options: Intl.DateTimeFormatOptions): string => date.toLocaleDateString('en-US', { ...options, timeZone: 'UTC' });
  const [B, A] = [named({ month: 'long' }), named({ weekday: 'long' })];
  const fields = { Y, y: Y!.slice(2), m, d, B, b: B.slice(0, 3), A, a: A.slice(0, 3), H: '00', M: '00', S: '00', '%': '%' };
  return (format) => format.replace(/%([YymdBbAaHMS%])/g, (_, letter: keyof typeof fields) => fields[letter]!);
}
