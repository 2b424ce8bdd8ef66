// A locator is a list of steps. Each step is written in our syntax and as Playwright's call.

/** Matches a whole text in any letter case, which is what wins in our locators. */
function whole(words) {
  const escaped = words.replace(/[.*+?^${}()|[\]\\/]/g, '\\$&').replace(/\s+/g, '\\s+');
  return new RegExp(`^\\s*${escaped}\\s*$`, 'i');
}

function byWords(prefix, call, words, exact) {
  return {
    ours: prefix + (exact ? JSON.stringify(words) : words),
    words,
    theirs: (scope) => call(scope, words, exact),
    theirsWhole: (scope) => call(scope, whole(words), false),
  };
}

export const role = (name, words, exact = false) => ({
  ...byWords(`role=${name}:`, (scope, text, exact) => scope.getByRole(name, { name: text, exact }), words, exact),
  role: name,
});

export const text = (words, exact = false) =>
  byWords('text=', (scope, text, exact) => scope.getByText(text, { exact }), words, exact);

export const label = (words, exact = false) =>
  byWords('label=', (scope, text, exact) => scope.getByLabel(text, { exact }), words, exact);

export const placeholder = (words) => byWords('placeholder=', (scope, text) => scope.getByPlaceholder(text), words);

export const title = (words) => byWords('title=', (scope, text) => scope.getByTitle(text), words);

export const testId = (id) => ({ ours: `testid=${id}`, theirs: (scope) => scope.getByTestId(id) });

export const css = (selector) => ({ ours: selector, theirs: (scope) => scope.locator(selector) });

export const frame = (selector) => ({ ours: selector, theirs: (scope) => scope.frameLocator(selector) });

export const nth = (index) => ({ ours: `nth=${index}`, theirs: (scope) => scope.nth(index) });

export const rowWith = (words) => ({
  ours: `role=row >> has-text=${words}`,
  theirs: (scope) => scope.getByRole('row').filter({ hasText: words }),
});

export const asOurs = (steps) => steps.map((step) => step.ours).join(' >> ');

export const asTheirs = (page, steps) => steps.reduce((scope, step) => step.theirs(scope), page);
