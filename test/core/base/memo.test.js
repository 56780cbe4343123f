import t from 'tap';
import { BoundedCache } from '#core/base/memo.js';

const cache = new BoundedCache(10, (key) => key.length);
const computed = [];
const get = (key) => cache.get(key, () => computed.push(key));
const times = (key) => computed.filter((each) => each === key).length;

for (const key of 'abcdefghijklmnopqrstuvwxyza') {
  get('*');
  get(key);
}
t.equal(times('*'), 1, 'what is in use stays');
t.equal(times('a'), 2, 'what is not is dropped');
get('far too heavy');
get('far too heavy');
get('*');
t.same([times('far too heavy'), times('*')], [2, 1], 'an entry larger than the cache is not kept, and drops no other');
