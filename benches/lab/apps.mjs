// Two built web apps from the npm registry, Swagger UI and the Monaco editor, as routes of the origin.
//   node fidelity.mjs RECORDER --cases apps.mjs
import { readdirSync, readFileSync } from 'node:fs';
import { extname, join } from 'node:path';
import { page } from './origin.mjs';
import { peersDir } from './peers/place.mjs';

const TYPES = { '.js': 'text/javascript', '.css': 'text/css' };

function files(prefix, folder) {
  const root = join(peersDir, 'node_modules', folder);
  return Object.fromEntries(
    readdirSync(root, { recursive: true }).map((name) => [
      `${prefix}/${name}`,
      () => ({ type: TYPES[extname(name)], body: readFileSync(join(root, name)) }),
    ]),
  );
}

const operation = (n) => ({
  tags: [`Group ${n % 10}`],
  summary: `Read the things of kind ${n}`,
  parameters: [{ name: 'limit', in: 'query', schema: { type: 'integer' } }],
  responses: { 200: { description: 'The things' } },
});

const UNTIL = `const until = async (holds) => { while (!holds()) await sleep(20) };`;

/**
 * `/swagger` shows an API of that many operations (from 100 on, only those in view), and `/monaco` edits TypeScript.
 * Each runs `then` once it is ready.
 */
export const apps = (operations, then) => ({
  ...files('/ui', 'swagger-ui-dist'),
  ...files('/vs', 'monaco-editor/min/vs'),
  '/openapi.json': {
    type: 'application/json',
    body: JSON.stringify({
      openapi: '3.0.0',
      info: { title: 'Things', version: '1' },
      paths: Object.fromEntries(Array.from({ length: operations }, (_, n) => [`/things/${n}`, { get: operation(n) }])),
    }),
  },
  '/swagger': page(
    `${UNTIL} SwaggerUIBundle({ url: '/openapi.json', dom_id: '#app', docExpansion: 'full', validatorUrl: null });
    await until(() => document.querySelector('.opblock')); ${then}`,
    '<link rel=stylesheet href=/ui/swagger-ui.css><script src=/ui/swagger-ui-bundle.js></script>' +
      '<input id=note><button id=mark>Mark</button><div id=app></div>',
  ),
  '/monaco': page(
    `${UNTIL} require.config({ paths: { vs: '/vs' } });
      await new Promise((loaded) => require(['vs/editor/editor.main'], loaded));
    monaco.editor.create(app, { value: 'const tins: number = "two";', language: 'typescript' });
    await until(() => monaco.editor.getModelMarkers({}).length); ${then}`,
    '<script src=/vs/loader.js></script><div id=app style="height: 400px"></div>',
  ),
});

export const cases = Object.fromEntries(
  ['swagger', 'monaco'].map((name) => [
    name,
    () => ({ ...apps(50, 'await done()'), '/': page(`location = '/${name}'`) }),
  ]),
);
