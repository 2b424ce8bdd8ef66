import js from '@eslint/js';
import globals from 'globals';
import ts from 'typescript-eslint';

export default [
  { ignores: ['target/', 'examples/typescript/gen/'] },
  js.configs.recommended,
  ...ts.config({ files: ['**/*.ts'], extends: [ts.configs.recommended] }),
  { files: ['**/*.js'], languageOptions: { globals: { ...globals.browser, ...globals.serviceworker } } },
  { files: ['**/*.mjs'], languageOptions: { globals: globals.node } },
  // They are joined into one script, and name what they share in comments.
  { files: ['src/mirror/page/*.js'], languageOptions: { sourceType: 'script' } },
  // Its top-level names are for the test scripts that follow it.
  {
    files: ['tests/browser/support/prelude.js'],
    rules: { 'no-unused-vars': 'off' },
  },
  // It has functions that run in the page.
  {
    files: ['lab/mirror.mjs'],
    languageOptions: { globals: globals.browser },
    rules: { 'no-empty': ['error', { allowEmptyCatch: true }] },
  },
];
