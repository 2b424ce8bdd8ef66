// Reads from a real app's page the locators that its user might write. Playwright does the reading.
import * as by from './steps.mjs';

const CLICKED = ['button', 'link', 'tab', 'menuitem', 'checkbox', 'radio', 'switch', 'option', 'columnheader'];
const FILLED = ['textbox', 'searchbox'];

function readPage() {
  const shown = (selector) => [...document.querySelectorAll(selector)].filter((element) => element.checkVisibility());
  const short = (texts) => [...new Set(texts.map((text) => text.trim()))].filter((text) => /^.{2,40}$/.test(text));
  const leaves = shown('body :not(style, option, textarea)').filter((element) => !element.firstElementChild);
  return {
    texts: short(leaves.map((element) => element.textContent)),
    labels: short(shown('label[for]').map((element) => element.textContent)),
    titles: short(shown('[title]').map((element) => element.title)),
    rows: short(shown('tbody tr > :nth-child(2)').map((element) => element.textContent)),
  };
}

/** Gives up to `count` trials of each kind. */
export async function survey(page, random, count) {
  const snapshot = await page.locator('body').ariaSnapshot();
  const named = [];
  for (const [, role, quoted] of snapshot.matchAll(/- '?(\w+) ("(?:[^"\\]|\\.)*")/g)) {
    if (CLICKED.includes(role) || FILLED.includes(role)) named.push({ role, name: JSON.parse(quoted) });
  }
  const { texts, labels, titles, rows } = await page.evaluate(readPage);
  const some = (items, trial) => random.sample(items, count).map(trial);
  const exact = () => random.below(3) === 0;
  const byRole = ({ role, name }) => ({
    action: FILLED.includes(role) ? 'fill' : 'click',
    steps: [by.role(role, name, exact())],
  });
  return [
    ...random.sample(named, 2 * count).map(byRole),
    ...some(texts, (words) => ({ action: random.pick(['click', 'hover']), steps: [by.text(words, exact())] })),
    ...some(labels, (words) => ({ action: 'hover', steps: [by.label(words)] })),
    ...some(titles, (words) => ({ action: 'click', steps: [by.title(words)] })),
    ...some(rows, (words) => ({ action: 'click', steps: [by.rowWith(words), by.css('a'), by.nth(-1)] })),
  ];
}
