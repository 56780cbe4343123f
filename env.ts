// `recipe-rl/env`: what an environment or a reward is built from. Chromium, sharp and Python start only when they are used.

// Browser tabs, and numbered marks on their screenshots.
export { findBrowser } from './plugins/shared/browser/find.js';
export { assertGlyphs } from './plugins/shared/browser/glyphs.js';
export { markNumbers, withMarks } from './plugins/shared/browser/marks.js';
export { BrowserPool, type PoolOptions } from './plugins/shared/browser/pool.js';

// Images.
export { checkedImage, decoded, decodeImage, encodePng, imageFromRgb } from './core/model/images/image.js';
export { resizeBicubic } from './core/model/images/resize.js';

// Rows of JSON, JSON Lines, CSV and Parquet files, with errors that name the row.
export { BadRows } from './core/train/bad-tasks.js';
export { fieldOf, refuseRow, textField, textsField, type Row } from './plugins/shared/data/fields.js';
export { readUserText } from './plugins/shared/data/read-file.js';
export { holdsRows, readRows } from './plugins/shared/data/rows.js';

// Comparing a reply with its answers.
export { answersOf, exactMatch, finalReply, normalizeAnswer } from './plugins/shared/data/answers.js';

// A Python process, or an HTTP service.
export { asInputError, Bridge, BridgePool, outerLimits } from './plugins/shared/python/bridge.js';
export { interpreter, PYTHON_DIR, PythonProcess } from './plugins/shared/python/process.js';
export { Service, ServiceError, type ServiceReply } from './plugins/shared/service.js';

// Checks of options, a time limit, and a folder for downloads.
export { withDeadline } from './core/base/deadline.js';
export { cacheFolder } from './core/base/paths.js';
export { checkExists, checkPattern } from './plugins/shared/option-checks.js';
