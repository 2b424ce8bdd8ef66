// The live view for other sites to frame. It never passes input on, whatever its token.

import { auth } from './api.js';
import { param } from './route.js';
import { screen } from './screen.js';

auth.token = param('token');
const view = screen({ sessionId: param('session'), pageId: param('page') }, new AbortController().signal, {
  takesInput: false,
});
document.querySelector('main')?.append(view);
