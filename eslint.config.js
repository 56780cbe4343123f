import js from '@eslint/js';
import { defineConfig, globalIgnores } from 'eslint/config';
import globals from 'globals';
import typescript from 'typescript-eslint';
import importDirections from './scripts/import-directions.js';

export default defineConfig(
  globalIgnores(['dist/', 'runs/', '.tap/', '.cache/', 'schemas/options.ts']),
  js.configs.recommended,
  {
    languageOptions: { globals: globals.node },
    linterOptions: { reportUnusedDisableDirectives: 'error' },
    rules: {
      eqeqeq: ['error', 'smart'],
      'max-len': ['error', { code: 140, ignoreUrls: true }],
      'no-unused-vars': ['error', { argsIgnorePattern: '^_', ignoreRestSiblings: true }],
      'no-var': 'error',
      'prefer-const': 'error',
    },
  },
  {
    // Tests hand functions to the browser.
    files: ['test/**/*.js'],
    languageOptions: { globals: { document: 'readonly', window: 'readonly' } },
  },
  {
    files: ['**/*.ts'],
    extends: [typescript.configs.recommended],
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/no-unused-vars': ['error', { argsIgnorePattern: '^_', ignoreRestSiblings: true }],
    },
  },
  {
    files: ['*.ts', '{bin,core,plugins}/**/*.ts'],
    plugins: { recipe: { rules: { 'import-directions': importDirections } } },
    rules: { 'recipe/import-directions': 'error' },
  },
);
