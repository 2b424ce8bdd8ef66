// The live view by itself.

import { call } from './api.js';
import { button, form, h, input, notify } from './element.js';
import { link } from './route.js';
import { screen, withPage } from './screen.js';

/** @param {import('./types').Context} context */
export const liveView = (context) =>
  withPage(context, (where, signal, chooser) => {
    const share = async () => {
      const { token, expireTime } = await call('SessionService/IssueToken', { sessionId: where.sessionId });
      await navigator.clipboard.writeText(`${location.origin}/embed${link({ token, page: where.pageId })}`);
      notify(`Copied a link that can read this session until ${new Date(expireTime).toLocaleTimeString()}.`);
    };
    const go = form(
      ({ url }) => call('PageService/Navigate', { ...where, url }),
      input('url', 'Go to a URL', { type: 'url', required: true, size: 40 }),
    );
    const hint = context.isReadOnly
      ? 'Read-only: mouse and keys do not go through.'
      : 'Mouse and keys go through. Shift+Esc gives the keyboard back.';
    const bar = h(
      'div',
      { className: 'bar' },
      chooser,
      !context.isReadOnly && go,
      h('span', { className: 'grow dim' }, hint),
      !context.isReadOnly && button('Copy embed link', share),
    );
    return h('section', {}, bar, screen(where, signal, { takesInput: !context.isReadOnly }));
  });
