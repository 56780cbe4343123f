import difficulty from './difficulty.js';
import exactMatch from './exact_match.js';
import userFunction from './function/index.js';
import math from './math/index.js';
import passMark from './pass_mark.js';
import pattern from './pattern.js';
import score from './score.js';
import scoreFormat from './score_format.js';
import shapedProgress from './shaped_progress.js';
import success from './success.js';

export default [difficulty, exactMatch, userFunction, math, passMark, pattern, score, scoreFormat, shapedProgress, success];
