// Worked examples on made-up pages. A small model follows these where it would not follow a description of the format.
import type { Verb } from './grammar.js';

export const EXAMPLES: readonly { readonly verb: Verb; readonly prompt: string; readonly reply: string }[] = [
  { verb: 'submit', prompt: 'link "Help" 1\ntextbox "Search" 2\nSearch for "red shoes".', reply: 'submit 2 "red shoes"' },
  { verb: 'click', prompt: 'text "Toppings" 1\ncheckbox "olives" 2\ncheckbox "basil" 3\nChoose "basil".', reply: 'click 3' },
  { verb: 'type', prompt: 'textbox "City" 1\nbutton "Save" 2\nSet the city to "Lima".', reply: 'type 1 "Lima"' },
  { verb: 'select', prompt: 'text "Shirt" 1\nselect "Size" = "S" 2 of ["S","M"]\nTake size M.', reply: 'select 2 "M"' },
  { verb: 'double_click', prompt: 'link "Files" 1\ntext "notes" 2\ntext "photos" 3\nOpen "notes".', reply: 'double_click 2' },
  { verb: 'click', prompt: 'textbox "Name" = "Ada" 1\nbutton "Send" 2\nSend the name "Ada".\nSo far: type 1 "Ada"', reply: 'click 2' },
  { verb: 'submit', prompt: 'textbox "Message" 1\nbutton "Close" 2\nPost "see you soon".', reply: 'submit 1 "see you soon"' },
];
