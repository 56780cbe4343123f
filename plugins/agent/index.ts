import chat from './chat.js';
import elementList from './element_list.js';
import marks from './marks.js';
import mobilegym from './mobilegym/index.js';
import thoughtAction from './thought_action/index.js';
import uiTars from './ui_tars/index.js';

export default [chat, elementList, marks, mobilegym, thoughtAction, uiTars];
