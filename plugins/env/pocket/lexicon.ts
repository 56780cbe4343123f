// Every word that a screen or an instruction can hold, in English and Chinese.

export const LANGUAGES = ['en', 'zh'] as const;
export type Language = (typeof LANGUAGES)[number];

export type Word = Readonly<Record<Language, string>>;

/** `Anna 安娜, Ben 本杰`; a word without a translation is the same in both languages. */
function words(list: string): Word[] {
  return list.split(', ').map((pair) => {
    const [en, zh] = pair.split(' ') as [string, string?];
    return { en, zh: zh ?? en };
  });
}

/** What the apps' lists hold. Any two words differ within their first 26 pixels, which is one image token of the bundled model. */
export const TOPICS = {
  people: words(
    'Anna 安娜, Ben 小本, Chen 陈明, Dora 朵拉, Eric 李雷, Fay 王芳, Gus 张伟, Hugo 雨果, Ivy 艾薇, Jack 杰克, Kim 金浩, Leo 刘洋',
  ),
  settings: words(
    'Wi-Fi 无线, Sound 声音, Data 流量, GPS 定位, Torch 电筒, Hotspot 热点, Sync 同步, Rotate 旋转, Night 夜间, Backup 备份, Flight 飞行, Vibrate 振动',
  ),
  times: words('5:00, 5:45, 6:10, 6:30, 7:00, 7:20, 8:15, 8:40, 9:05, 9:30, 12:00, 21:30'),
  genres: words(
    'Jazz 爵士, Rock 摇滚, Pop 流行, Folk 民谣, Blues 蓝调, Opera 歌剧, Rap 说唱, Piano 钢琴, Disco 舞曲, Metal 金属, Tango 探戈, Choir 合唱',
  ),
  groceries: words(
    'Milk 牛奶, Eggs 鸡蛋, Rice 大米, Tea 茶叶, Apple 苹果, Bread 面包, Tofu 豆腐, Fish 鲜鱼, Corn 玉米, Honey 蜂蜜, Lemon 柠檬, Salt 食盐',
  ),
  chores: words(
    'Gym 健身, Rent 房租, Bank 银行, Visa 签证, Cook 做饭, Wash 洗衣, Exam 考试, Trip 旅行, Gift 礼物, Walk 散步, Yoga 瑜伽, Nap 午睡',
  ),
} as const;
export type Topic = keyof typeof TOPICS;

export const MESSAGES = words('Hello 你好, Thanks 谢谢, Sorry 抱歉, Yes 好的, Later 稍后, Bye 再见');

export const APP_NAMES = {
  settings: { en: 'Settings', zh: '设置' },
  contacts: { en: 'Contacts', zh: '联系人' },
  chat: { en: 'Chat', zh: '聊天' },
  clock: { en: 'Clock', zh: '时钟' },
  music: { en: 'Music', zh: '音乐' },
  shop: { en: 'Shop', zh: '商店' },
  todo: { en: 'To-do', zh: '待办' },
  files: { en: 'Files', zh: '文件' },
  mail: { en: 'Mail', zh: '邮件' },
  maps: { en: 'Maps', zh: '地图' },
} as const satisfies Record<string, Word>;
export type AppId = keyof typeof APP_NAMES;

/** The words on buttons. */
export const LABELS = {
  on: { en: 'Enable', zh: '开启' },
  starred: { en: 'Star', zh: '收藏' },
  called: { en: 'Call', zh: '呼叫' },
  playing: { en: 'Play', zh: '播放' },
  bought: { en: 'Buy', zh: '购买' },
  ticked: { en: 'Tick', zh: '勾选' },
  delete: { en: 'Delete', zh: '删除' },
  new: { en: 'New', zh: '新建' },
  save: { en: 'Save', zh: '保存' },
  pay: { en: 'Pay', zh: '付款' },
  send: { en: 'Send', zh: '发送' },
  ok: { en: 'OK', zh: '确定' },
  cancel: { en: 'Cancel', zh: '取消' },
  unlock: { en: 'Swipe up to unlock', zh: '上滑解锁' },
  offline: { en: 'Offline. Tap to connect', zh: '无网络，点按连接' },
  sure: { en: 'Are you sure?', zh: '确定吗？' },
} as const satisfies Record<string, Word>;

/** The wording of instructions. */
export const PHRASES = {
  open: { en: 'open {item}', zh: '打开{item}' },
  turnOn: { en: 'turn on {item}', zh: '开启{item}' },
  turnOff: { en: 'turn off {item}', zh: '关闭{item}' },
  star: { en: 'star {item}', zh: '收藏{item}' },
  call: { en: 'call {item}', zh: '呼叫{item}' },
  play: { en: 'play {item}', zh: '播放{item}' },
  buy: { en: 'buy {item}', zh: '购买{item}' },
  tick: { en: 'tick off {item}', zh: '勾选{item}' },
  delete: { en: 'delete {item}', zh: '删除{item}' },
  add: { en: 'add {item}', zh: '添加{item}' },
  send: { en: 'send {text} to {item}', zh: '发送{text}给{item}' },
  launch: { en: 'go to {item}', zh: '进入{item}' },
  card: { en: 'type this word', zh: '输入这个词' },
  read: { en: 'type the word in row {item}', zh: '输入此行的词：{item}' },
  locate: { en: 'type this word and its height: {item}', zh: '输入这个词和它的高度：{item}' },
  then: { en: ', then ', zh: '，再' },
} as const satisfies Record<string, Word>;

export function phrase(name: keyof typeof PHRASES, language: Language, blanks: { readonly item: string; readonly text?: string }): string {
  return PHRASES[name][language].replace(/\{(item|text)\}/g, (_, blank: 'item' | 'text') => blanks[blank] ?? '');
}

/** Every word, and every run of a phrase between its blanks. */
export function vocabulary(): string[] {
  const all = [...Object.values(TOPICS).flat(), ...MESSAGES, ...Object.values(APP_NAMES), ...Object.values(PHRASES)];
  const pieces = all.flatMap((word) => LANGUAGES.flatMap((language) => word[language].split(/\{\w+\}/)));
  return [...new Set(pieces)].filter((piece) => piece !== '');
}
