// What an app holds when a scripted template starts. MobileGym gives every task the same alarms, messages, notes and chats, mostly in
// Chinese, so that a template has a handful of start states. These take their place, through the simulator's own `setState`.
import range from 'lodash/range.js';
import type { Json, Random } from 'recipe-rl';

export interface Contents {
  /** The entries that the app's first screen lists. Two phones are the same when these are, in whatever order. */
  draw(random: Random): string[];
  /** The patch that puts them on the phone, with details that tell no two phones apart. `now` is in ms since 1970. */
  patch(entries: readonly string[], random: Random, now: number): Json;
}

const HOUR_MS = 3_600_000;
const words = (text: string): string[] => text.trim().split(/\s+/);

const NAMES = words(`
  Alice Amir Bella Boris Carla Chloe Daniel Diego Elena Emma Farid Fiona George Grace Hannah Hugo Irene Ivan Jack Julia Kevin Laura
  Leo Maria Mateo Nadia Noah Olivia Oscar Paula Peter Quinn Rosa Ruben Sofia Simon Tessa Tom Uma Victor Wendy Xavier Yara Zoe`);
const TOPICS = words(`
  Groceries Recipes Budget Travel Books Movies Garden Workout Ideas Gifts Repairs Music Lessons Packing Errands Poems Invoices Camping
  Birthday Meeting Pets Laundry Museum Picnic Taxes Wedding Painting Cycling Dentist Homework`);
const LINES = ['See you soon', 'Thanks a lot', 'Call me back', 'On my way', 'Sounds good', 'Maybe next week', 'All set', 'Not today'];
const COLOURS = ['#808080', '#0066CC', '#2E8B57', '#7B52AB', '#12B7F5'];
const REPEATS = ['once', 'daily', 'weekday'];
const twoDigits = (value: number): string => String(value).padStart(2, '0');
const TIMES = range(0, 24 * 60, 5).map((minutes) => `${twoDigits(Math.floor(minutes / 60))}:${twoDigits(minutes % 60)}`);

/** The ids that the parameter of `sms.OpenConversationBySender` is drawn from. The senders and their order are ours. */
const CONVERSATIONS = ['huawei-cloud', 'douyin-pay', 'abc-bank', 'ccb-bank', 'china-telecom', 'china-unicom'];

function some(pool: readonly string[], least: number, most: number): Contents['draw'] {
  return (random) => random.shuffled(pool).slice(0, least + random.int(most - least + 1));
}

export const alarms: Contents = {
  draw: (random) => some(TIMES, 3, 4)(random).sort(),
  patch(times, random) {
    const list = times.map((time, index) => {
      const [hour, minute] = time.split(':').map(Number) as [number, number];
      const settings = { enabled: random.next() < 0.5, repeat: random.pick(REPEATS), vibrate: true, autoDelete: false };
      return { id: `a${index + 1}`, hour, minute, ...settings };
    });
    return { apps: { clock: { alarms: list } } };
  },
};

/** The sender that `messages` gives to a conversation. */
export function senderOf(senders: readonly string[], conversation: string): string | undefined {
  return senders[CONVERSATIONS.indexOf(conversation)];
}

export const messages: Contents = {
  draw: some(NAMES, CONVERSATIONS.length, CONVERSATIONS.length),
  patch(senders, random) {
    const conversations = random.shuffled(CONVERSATIONS).map((id, index) => {
      const sender = senderOf(senders, id)!;
      const details = { timestamp: `${9 - index}:${twoDigits(random.int(60))}`, isUnread: random.next() < 0.5 };
      return { id, sender, phoneNumber: `555010${index}`, avatarColor: random.pick(COLOURS), avatarText: sender[0]!, ...details };
    });
    const messagesByConversationId = Object.fromEntries(
      conversations.map(({ id, timestamp }) => [id, [{ id: `${id}-1`, content: random.pick(LINES), timestamp, isOutgoing: false }]]),
    );
    return { os: { providers: { sms: { conversations, messagesByConversationId } } } };
  },
};

export const notes: Contents = {
  draw: some(TOPICS, 2, 4),
  patch(titles, random, now) {
    const list = titles.map((title, index) => {
      return { id: `xn_${index + 1}`, title, content: random.pick(LINES), updatedAt: now - (index + 1) * HOUR_MS, folderId: 'unfiled' };
    });
    return { apps: { notes: { notes: list } } };
  },
};

function square(colour: string): string {
  const picture = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 1 1"><rect width="1" height="1" fill="${colour}"/></svg>`;
  return `data:image/svg+xml,${encodeURIComponent(picture)}`;
}

export const chats: Contents = {
  draw: some(NAMES, 2, 4),
  patch(names, random, now) {
    const people = names.map((name) => ({ wxid: `wxid_${name.toLowerCase()}`, name, avatar: square(random.pick(COLOURS)) }));
    const list = people.map((user, index) => {
      const last = { id: 'm1', type: 'text', content: random.pick(LINES), senderId: user.wxid, timestamp: now - (index + 1) * HOUR_MS };
      return { id: user.wxid, user, isMuted: false, isSticky: false, isAlert: false, messages: [last] };
    });
    const contacts = people.map((person) => ({ ...person, category: person.name[0]!, isBlacklisted: false, permissionMode: 'all' }));
    return { apps: { wechat: { chats: list, contacts } } };
  },
};
