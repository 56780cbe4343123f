import elementList from './element_list.js';
import mobilegym from './mobilegym/index.js';

export default [elementList, mobilegym];
