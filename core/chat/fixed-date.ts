// Some chat templates print today's date. It is fixed here, or evaluations and a resumed run would get other prompts than the run did.
import { InputError } from '../errors.js';

/** What Llama 3's templates print where they cannot ask for the date. */
const DEFAULT_DATE = '2024-07-26';

/** A template's `strftime_now`, at midnight of `today`, in the C locale. */
export function fixedStrftime(today: unknown = DEFAULT_DATE): (format: string) => string {
  const date = new Date(`${String(today)}T00:00Z`);
  if (date.toJSON()?.slice(0, 10) !== today) {
    throw new InputError(`policy.tokenizer.chat_template_kwargs.today is ${JSON.stringify(today)}\n  write a date as '${DEFAULT_DATE}'`);
  }
  const [Y, m, d] = String(today).split('-');
  const named = (options: Intl.DateTimeFormatOptions): string => date.toLocaleDateString('en-US', { ...options, timeZone: 'UTC' });
  const [B, A] = [named({ month: 'long' }), named({ weekday: 'long' })];
  const fields = { Y, y: Y!.slice(2), m, d, B, b: B.slice(0, 3), A, a: A.slice(0, 3), H: '00', M: '00', S: '00', '%': '%' };
  return (format) => format.replace(/%([YymdBbAaHMS%])/g, (_, letter: keyof typeof fields) => fields[letter]!);
}
