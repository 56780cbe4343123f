import almanac from './almanac/index.js';
import dataset from './dataset/index.js';
import demonstrations from './demonstrations/index.js';
import gridsim from './gridsim/index.js';
import miniwob from './miniwob/index.js';
import mobilegym from './mobilegym/index.js';
import nemoGym from './nemo_gym/index.js';
import osworld from './osworld/index.js';
import pocket from './pocket/index.js';
import python from './python/index.js';
import search from './search/index.js';
import waa from './waa/index.js';

export default [almanac, dataset, demonstrations, gridsim, miniwob, mobilegym, nemoGym, osworld, pocket, python, search, waa];
