import difficulty from './difficulty.js';
import exactMatch from './exact_match.js';
import userFunction from './function/index.js';
import judge from './judge/index.js';
import math from './math/index.js';
import none from './none.js';
import passMark from './pass_mark.js';
import pattern from './pattern.js';
import python from './python/index.js';
import score from './score.js';
import scoreFormat from './score_format.js';
import shapedProgress from './shaped_progress.js';
import success from './success.js';
import sum from './sum.js';

export default [
  difficulty, exactMatch, userFunction, judge, math, none, passMark, pattern, python, score, scoreFormat, shapedProgress, success, sum,
];
