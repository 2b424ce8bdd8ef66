import js from '@eslint/js';
import globals from 'globals';
import ts from 'typescript-eslint';

export default [
  { ignores: ['target/', 'chromium/src/script/vendor/', 'examples/typescript/gen/'] },
  js.configs.recommended,
  ...ts.config({ files: ['**/*.ts'], extends: [ts.configs.recommended] }),
  { files: ['**/*.js'], languageOptions: { globals: { ...globals.browser, ...globals.serviceworker } } },
  { files: ['**/*.mjs'], languageOptions: { globals: globals.node } },
  // They are joined with other code into one script, and name what they share in comments.
  { files: ['chromium/src/**/*.js'], languageOptions: { sourceType: 'script' } },
  // Their top-level names are for the test scripts that follow them.
  {
    files: ['tests/browser/support/prelude.js', 'tests/browser/inspector/user.js'],
    rules: { 'no-unused-vars': 'off' },
  },
  // They have functions that run in the page.
  {
    files: ['benches/lab/mirror.mjs', 'tests/clients/differential/*.mjs'],
    languageOptions: { globals: globals.browser },
    rules: { 'no-empty': ['error', { allowEmptyCatch: true }] },
  },
];
