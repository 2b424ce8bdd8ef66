// Makes pages of controls in awkward places, each with the locators to try on it.
import * as by from './steps.mjs';

const WORDS = ['Buy', 'Buy now', 'Cancel', 'Cancel plan', 'Save', 'Save draft', 'Next', 'Oolong', 'Sencha', 'Grüße'];
const RARE_WORDS = ['amber', 'birch', 'cedar', 'dune', 'ember', 'fjord', 'grove', 'heath', 'islet', 'jade', 'kelp'];

/** Each gives its markup, an action, and the ways to find it. */
const CONTROLS = [
  (name) => [`<button>${name}</button>`, 'click', [by.role('button', name), by.text(name), by.text(name, true)]],
  (name) => [`<button><b>${name}</b><i hidden>Cancel</i></button>`, 'click', [by.role('button', name, true)]],
  (name) => [
    `<button><svg role=img aria-label="${name}" width=20 height=20><circle r=9 cx=9 cy=9 /></svg></button>`,
    'click',
    [by.role('button', name)],
  ],
  (name) => [`<a href=#x>${name}</a>`, 'hover', [by.role('link', name), by.text(name.toUpperCase())]],
  (name) => [`<p style="width:5em">Read <a href=#x>${name} and on</a> here</p>`, 'click', [by.role('link', name)]],
  (name) => [`<a href=#x style="display:contents"><b>${name}</b></a>`, 'click', [by.role('link', name)]],
  (name) => [
    `<a href=#x style="display:block"><b style="float:left">${name}</b></a>`,
    'click',
    [by.role('link', name)],
  ],
  (name) => [`<input type=submit value="${name}">`, 'double', [by.role('button', name), by.text(name)]],
  (name) => [`<label>${name} <input></label>`, 'fill', [by.label(name), by.role('textbox', name)]],
  (name, id) => [`<label for=${id}>${name}</label><textarea id=${id}></textarea>`, 'fill', [by.label(name, true)]],
  (name) => [`<input placeholder="${name}">`, 'fill', [by.placeholder(name), by.role('textbox', name)]],
  (name, id) => [`<b id=${id}>${name}</b><input aria-labelledby=${id}>`, 'fill', [by.label(name)]],
  (name) => [`<label><input type=checkbox> ${name}</label>`, 'click', [by.role('checkbox', name), by.label(name)]],
  (name) => [
    `<label><input type=checkbox style="position:absolute;opacity:0;width:0;height:0"><b>${name}</b></label>`,
    'click',
    [by.role('checkbox', name)],
  ],
  (name, id) => [`<div role=tab data-testid=${id}>${name}</div>`, 'click', [by.role('tab', name), by.testId(id)]],
  (name) => [`<span title="${name}">★</span>`, 'hover', [by.title(name)]],
  (name) => [`<button disabled>${name}</button>`, 'click', [by.role('button', name)]],
];

const PLACES = [
  (inside) => `<div>${inside}</div>`,
  (inside) => `<div style="margin-top:900px">${inside}</div>`,
  (inside) => `<div style="transform:rotate(20deg) scale(1.3);width:200px;margin:60px">${inside}</div>`,
  (inside) => `<div style="zoom:1.7">${inside}</div>`,
  (inside) => `<div style="height:80px;overflow:auto"><div style="margin:300px 0 0 1500px">${inside}</div></div>`,
  (inside) =>
    `<div style="height:160px;overflow:auto"><div style="position:sticky;top:0;height:90px;background:#eee"></div>` +
    `<div style="margin:300px 0">${inside}</div></div>`,
  (inside) => `<div><template shadowrootmode=open>${inside}</template></div>`,
  (inside) => `<div><template shadowrootmode=open><p><slot></slot></p></template>${inside}</div>`,
  (inside) => `<div hidden>${inside}</div>`,
  (inside) => `<div style="position:relative">${inside}<div style="position:absolute;inset:-5px"></div></div>`,
];

const FRAME_STYLES = [
  '',
  'padding:20px;border:9px solid',
  'transform:scale(.6)',
  'transform:rotate(180deg)',
  'zoom:1.4',
];

function controls(random, count, prefix) {
  let html = '';
  const trials = [];
  for (const rare of random.sample(RARE_WORDS, count)) {
    // Common words are often ambiguous, or a part of one another.
    const name = random.below(2) ? random.pick(WORDS) : `${prefix} ${rare}`;
    const [markup, action, ways] = random.pick(CONTROLS)(name, rare);
    html += `${random.pick(PLACES)(markup)}<br clear=all>`;
    trials.push({ action, steps: [random.pick(ways)] });
  }
  return { html, trials };
}

/** Gives the documents by path, and the trials. `otherSite` serves the same paths from another site. */
export function generate(random, otherSite) {
  const main = controls(random, 10, 'Outer');
  const inner = controls(random, 4, 'Inner');
  const teas = random.sample(RARE_WORDS, 4);
  const rows = teas.map((tea) => `<tr><td>${tea} tea<td><button>Order</button>`).join('');
  const source = `${random.pick(['', otherSite])}/frame`;
  const doctype = () => random.pick(['<!doctype html>', '']);
  const documents = {
    '/':
      `${doctype()}<header style="position:sticky;top:0;height:120px;background:#ccc;z-index:9"></header>` +
      `${main.html}<table>${rows}</table>` +
      `<iframe id=inner src="${source}" width=400 height=250 style="${random.pick(FRAME_STYLES)}"></iframe>`,
    '/frame': doctype() + inner.html,
  };
  const order = by.role('button', 'Order');
  const trials = [
    ...main.trials,
    ...inner.trials.map(({ action, steps }) => ({ action, steps: [by.frame('#inner'), ...steps] })),
    { action: 'click', steps: [by.rowWith(random.pick(teas)), order] },
    { action: 'click', steps: [order, by.nth(random.below(5) - 1)] },
    { action: 'click', steps: [by.css('td > button')] },
  ];
  return { documents, trials };
}
