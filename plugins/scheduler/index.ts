import constant from './constant.js';
import cosine from './cosine.js';

export default [constant, cosine];
