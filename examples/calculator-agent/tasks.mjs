// Writes train.jsonl and test.jsonl into the working directory. The test problems have wordings, names and things of their own.
import { writeFileSync } from 'node:fs';
import { Random } from 'recipe-rl';

/** For each operation, four wordings to train on and two to test on. */
const WORDINGS = {
  add: [
    'NAME has A THINGS and buys B more. How many are there now?',
    'One box has A THINGS and another has B. How many in all?',
    'NAME finds A THINGS today and B tomorrow. What is the total?',
    'There are A THINGS. NAME brings another B. How many are there?',
    'NAME owns A THINGS and is given B more. How many is that?',
    'The shelf holds A red THINGS and B blue ones. How many altogether?',
  ],
  subtract: [
    'NAME has A THINGS and sells B. How many are left?',
    'Of A THINGS, B are broken. How many are not?',
    'NAME needs A THINGS and has B. How many are missing?',
    'There are A THINGS. NAME takes B away. How many remain?',
    'NAME owns A THINGS and gives B to a friend. How many are left?',
    'The shop had A THINGS until B were stolen. How many remain?',
  ],
  multiply: [
    'NAME has A boxes with B THINGS each. How many THINGS is that?',
    'There are A rows of B THINGS. How many in all?',
    'NAME makes A THINGS a day for B days. What is the total?',
    'Each of A children has B THINGS. How many are there?',
    'NAME buys A packs, each with B THINGS. How many is that?',
    'The shop has A shelves of B THINGS each. How many altogether?',
  ],
  divide: [
    'NAME shares A THINGS equally among B friends. How many does each get?',
    'A THINGS are split into B equal groups. How many are in a group?',
    'NAME packs A THINGS, B to a box. How many boxes is that?',
    'A THINGS are divided among B children. How many per child?',
    'NAME splits A THINGS evenly between B bags. How many go in each?',
    'A THINGS are shared by B teams. How many does one team get?',
  ],
};
const SPLITS = {
  train: { size: 400, from: 0, to: 4, names: ['Ann', 'Ben', 'Mia', 'Sam'], things: ['pens', 'cups', 'eggs', 'books'] },
  test: { size: 120, from: 4, to: 6, names: ['Eva', 'Leo', 'Kim'], things: ['coins', 'cards', 'shells'] },
};

for (const [split, { size, from, to, names, things }] of Object.entries(SPLITS)) {
  const random = new Random('calculator', split);
  const rows = Array.from({ length: size }, (_, index) => {
    const operation = Object.keys(WORDINGS)[index % 4];
    const [x, b] = [30 + random.int(70), 12 + random.int(18)];
    const [a, answer] = { add: [x, x + b], subtract: [x, x - b], multiply: [x, x * b], divide: [x * b, x] }[operation];
    const words = { NAME: random.pick(names), THINGS: random.pick(things), A: a, B: b };
    const question = random.pick(WORDINGS[operation].slice(from, to)).replace(/NAME|THINGS|\b[AB]\b/g, (word) => words[word]);
    return `${JSON.stringify({ question, operation, answer })}\n`;
  });
  writeFileSync(`${split}.jsonl`, rows.join(''));
}
