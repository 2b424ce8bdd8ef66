// Has Playwright and wiremirror do the same thing on one page, and judges by where the page saw the input land.
import * as by from './steps.mjs';

const ACTIONS = {
  click: { ours: { click: {} }, theirs: (locator, options) => locator.click(options), event: 'click' },
  double: { ours: { click: { count: 2 } }, theirs: (locator, options) => locator.dblclick(options), event: 'dblclick' },
  hover: { ours: { hover: {} }, theirs: (locator, options) => locator.hover(options), event: 'mousemove' },
  fill: {
    ours: { fill: { text: 'ours' } },
    theirs: (locator, options) => locator.fill('theirs', options),
    event: 'input',
  },
};

/** Runs in each frame. It notes the path of each event and keeps it from the app, so both tools see the same page. */
function witness() {
  const isInstalled = 'paths' in window;
  window.paths = {};
  if (isInstalled) return;
  const types = 'click dblclick input change mousedown mouseup mousemove mouseover pointerdown pointerup pointerover';
  for (const type of types.split(' ')) {
    const note = (event) => {
      window.paths[type] = event.composedPath();
      event.stopPropagation();
      // Cancelling a pointer event would also drop the mouse events that follow it.
      if (!type.startsWith('pointer')) event.preventDefault();
    };
    window.addEventListener(type, note, true);
  }
}

/** Runs in the page. Gives the index of the innermost element that the event reached, itself or by its label. */
function reachedAmong(elements, type) {
  for (const node of window.paths[type] ?? []) {
    const index = elements.findIndex((element) => element === node || element === node.control);
    if (index >= 0) return index;
  }
  return -1;
}

/** Runs in the page. It tells which elements a person can see, and which show the words. */
function describe(elements, words) {
  const squeezed = (text) => text.replace(/\s+/g, ' ').toLowerCase();
  return elements.map((element) => ({
    html: element.outerHTML.slice(0, 200),
    isShown: element.checkVisibility({ visibilityProperty: true }),
    hasWholeLabel: [...(element.labels ?? [])].some((label) => squeezed(label.innerText).trim() === words),
    hidesWords: squeezed(element.textContent).includes(words) && !squeezed(element.innerText ?? '').includes(words),
  }));
}

/** Gives the index of the match that the input reached, or else the tool's error. */
async function outcome(page, locator, event, perform) {
  await Promise.all(page.frames().map((frame) => frame.evaluate(witness)));
  // The action before has scrolled to its target and put the mouse on it, which would help this one.
  await page.evaluate(() => window.scrollTo(0, 0));
  await page.mouse.move(0, 0);
  await page.evaluate(witness);
  const error = await perform();
  if (error) return { error };
  return { index: await locator.evaluateAll(reachedAmong, event) };
}

/** Why it is right that we reached the match at `index`, which Playwright did not reach. */
async function explainHit(page, steps, matches, index, event) {
  if (matches.length === 1) return 'only we reached the one match';
  const others = matches.filter((_, at) => at !== index);
  if (others.every((match) => !match.isShown || match.hidesWords)) return 'the other matches are hidden';
  // Playwright reads no `<label>` of a control that has `aria-labelledby`.
  if (matches[index].hasWholeLabel && !others.some((match) => match.hasWholeLabel)) return 'one label is whole';
  const wholeMatches = steps
    .at(-1)
    .theirsWhole?.(by.asTheirs(page, steps.slice(0, -1)))
    .filter({ visible: true });
  if ((await wholeMatches?.count()) === 1 && (await wholeMatches.evaluateAll(reachedAmong, event)) === 0) {
    return 'one match is whole, and the others are partial';
  }
}

/** Gives a `verdict` if the two agree or if the page shows why ours is right, and always the `facts`. */
export async function compare(page, act, { action, steps }) {
  const { ours, theirs, event } = ACTIONS[action];
  const locator = by.asTheirs(page, steps);
  const selector = by.asOurs(steps);
  const matches = await locator.evaluateAll(describe, steps.at(-1).words?.toLowerCase() ?? '');
  const tryTheirs = () => theirs(locator, { timeout: 1000 }).catch((error) => error.message);
  const playwright = await outcome(page, locator, event, tryTheirs);

  const timeout = playwright.error ? '0.5s' : '10s';
  const wiremirror = await outcome(page, locator, event, () => act({ target: { selector }, ...ours }, timeout));

  const facts = { action, selector, matches, playwright, wiremirror };
  let verdict;
  if (wiremirror.error) {
    if (playwright.error) verdict = 'both refused';
    else if (matches[playwright.index]?.hidesWords) verdict = 'Playwright matched hidden text';
    else if (playwright.index < 0) verdict = 'Playwright reported a success that reached no match';
  } else if (wiremirror.index >= 0) {
    if (wiremirror.index === playwright.index) verdict = 'same element';
    else verdict = await explainHit(page, steps, matches, wiremirror.index, event);
  }
  return { verdict, facts };
}
