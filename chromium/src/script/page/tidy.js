// Taking out of an outline what says nothing, or says it a second time.

/* global Dom, above */
/* exported tidied, withoutRepeats, onlyActive */

const CELL_ROLES = new Set(['cell', 'gridcell', 'columnheader', 'rowheader']);
/** These mean something with no name and no content. */
const STANDALONE_ROLES = new Set('iframe frame object embed canvas video audio progressbar meter'.split(' '));
/** Without a name these add nothing to their content. */
const WRAPPER_ROLES = new Set(['', 'list', 'region', 'figure', 'img', 'paragraph', 'tabpanel', 'form']);
/** Without a name these only hold together what is in them, which takes two things. */
const GROUP_ROLES = new Set(['listitem', 'group', 'article', 'navigation', 'banner', 'contentinfo', 'complementary']);
/** The interactive form keeps these around the things in them. */
const SETTING_ROLES = new Set(['dialog', 'alertdialog', 'menu', 'listbox', 'radiogroup', 'group']);
/** With any other role, an element that listens for clicks is a container. */
const CLICKABLE_ROLES = new Set(['', 'paragraph', 'heading', 'img', 'listitem', 'row', 'article', 'figure']);
const SEPARATOR = /^[/|·•›»,.]$/;
/** An element that listens for clicks and has more items in it than this is listening for its content. */
const MOST_IN_CLICKABLE = 8;
/** How far up and along the interactive form looks for words that tell one "Buy" button from another. */
const CONTEXT_REACH = 12;

/** @param {Item} item */
const wordsOf = (item) => item.name || item.text;

/** Whether it is only words or a picture. @param {Item} item */
const isPlain = (item) => !item.isActive && item.children.length === 0 && !STANDALONE_ROLES.has(item.role);

/** Names and contents differ in their spaces, and a label often ends in a colon. @param {string} words */
const bare = (words) => words.replace(/[\s:*]+/g, '').toLowerCase();

/**
 * What stands for an item whose children are all read and tidy: itself, its children or nothing.
 * @param {Item} item
 * @param {number} size how many items were read inside it
 * @param {Set<Node>} listening
 * @returns {Item[]}
 */
function tidied(item, size, listening) {
  if (item.sign && isClickable(item, size, listening)) {
    item.isActive = true;
    item.states.push('clickable');
  }
  item.children = withoutRepeats(item.children, item);
  if (item.role === 'row') item.children = joinedCells(item.children);
  const [first] = item.children;
  const isOnlyWords = first?.role === 'text' && isPlain(first) && item.children.length === 1;
  const startsWithWords =
    first && isPlain(first) && (item.role === 'row' || (first.role === 'text' && item.role === 'listitem'));
  if ((isOnlyWords || startsWithWords) && (item.role || item.isActive)) {
    item.text = wordsOf(first);
    item.isMessage ||= first.isMessage;
    item.children.shift();
  }
  item.role ||= item.isActive ? 'text' : '';
  if (item.isActive && !item.name && item.role !== 'text' && item.role !== 'textbox' && !item.sign) {
    item.name = item.text;
    item.text = '';
  }
  if (item.isActive || item.text || CELL_ROLES.has(item.role) || STANDALONE_ROLES.has(item.role)) return [item];
  if (item.name) {
    item.role ||= 'text';
    return item.children.length === 1 && first.name === item.name ? item.children : [item];
  }
  if (item.children.length === 0 || WRAPPER_ROLES.has(item.role)) return item.children;
  const isLoneGroup = GROUP_ROLES.has(item.role) && item.children.length === 1 && item.states.length === 0;
  return isLoneGroup ? item.children : [item];
}

/**
 * Tells a thing that script made clickable from a container that handles the clicks of its content.
 * @param {Item} item
 * @param {number} size
 * @param {Set<Node>} listening
 */
function isClickable(item, size, listening) {
  const { children, element } = item;
  const holdsActive = size > MOST_IN_CLICKABLE || flattened(children).some((inner) => inner.isActive);
  if (holdsActive && children.every((child) => child.isActive || !wordsOf(child))) return false;
  if (size === 0 && ['separator', 'presentation', 'none'].includes(Dom.attribute(element, 'role') ?? '')) return false;
  if (item.sign === 'pointer') return true;
  if (!CLICKABLE_ROLES.has(item.role) && !CELL_ROLES.has(item.role)) return false;
  if (size === 0) {
    const { width, height } = Element.prototype.getBoundingClientRect.call(element);
    return width > 0 && height > 0;
  }
  if (size === 1 || Dom.attribute(element, 'onclick') !== null) return true;
  // Rows and cards come in series in which each one listens. The root of an app stands alone.
  const neighbours = [Dom.previousElement(element), Dom.nextElement(element)];
  const isAlike = (/** @type {Element | null} */ other) =>
    other && listening.has(other) && Dom.localName(other) === Dom.localName(element);
  if (item.role === 'row' || (size <= MOST_IN_CLICKABLE && neighbours.some(isAlike))) return true;
  return !holdsActive && size <= 3 && Dom.parent(element) !== document.body;
}

/** The items and everything in them, in reading order. @param {Item[]} items */
function flattened(items) {
  const all = [];
  const left = items.toReversed();
  for (let item = left.pop(); item; item = left.pop()) {
    all.push(item);
    for (let at = item.children.length - 1; at >= 0; at--) left.push(item.children[at]);
  }
  return all;
}

/**
 * Leaves out the words that the parent's name says, or the name of the control beside them.
 * @param {Item[]} children
 * @param {Item} parent
 */
function withoutRepeats(children, parent) {
  if (children.length === 0) return children;
  const parentName = bare(parent.name);
  return children.filter((child, at) => {
    if (parent.isActive && !parent.sign && isMutePart(child)) return false;
    if (!isPlain(child) || CELL_ROLES.has(child.role)) return true;
    const words = bare(wordsOf(child));
    if (!wordsOf(child) || (children.length > 2 && SEPARATOR.test(words))) return false;
    if (parentName && (parent.isActive ? parentName.includes(words) : parentName === words)) return false;
    if (child.role === 'heading' || child.isMessage) return true;
    const says = (/** @type {Item | undefined} */ other) => {
      if (!other || other.role === 'button' || bare(wordsOf(other)) !== words) return false;
      return child.role === 'img' ? other.role !== child.role : other.name && !isPlain(other);
    };
    return !says(children[at - 1]) && !says(children[at + 1]);
  });
}

/** Whether it is clickable but says nothing, as the box inside a button often is. @param {Item} item */
function isMutePart(item) {
  return item.sign !== '' && !wordsOf(item) && item.children.length === 0 && !Dom.attribute(item.element, 'title');
}

/**
 * Makes one item of each run of cells that hold only words. A cell with more in it gives way to its content.
 * @param {Item[]} cells
 */
function joinedCells(cells) {
  /** @type {Item[]} */
  const joined = [];
  /** @type {Item | undefined} */
  let run;
  for (const cell of cells) {
    const isSimple = CELL_ROLES.has(cell.role) && !cell.isActive && cell.states.length === 0;
    if (isSimple && cell.children.every((child) => isPlain(child) && !child.isMessage)) {
      const content = [cell.text, ...cell.children.map(wordsOf)].filter(Boolean).join(' ');
      const text = content || cell.name;
      if (run) {
        run.text += ` | ${text}`;
        run.isMessage ||= cell.isMessage;
      } else {
        run = { ...cell, name: '', text, children: [] };
        joined.push(run);
      }
      continue;
    }
    run = undefined;
    for (const item of isSimple ? cell.children : [cell]) joined.push(item);
  }
  return joined.filter((item) => !CELL_ROLES.has(item.role) || !isPlain(item) || /[^ |]/.test(wordsOf(item)));
}

/**
 * Cuts an outline down to what takes input. Things with the same words get `in "…"`, with words from around them.
 * @param {Outline} outline
 * @returns {Item[]}
 */
function onlyActive(outline) {
  const all = flattened(outline.top.children);
  const alike = Map.groupBy(
    all.filter((item) => item.isActive),
    (item) => `${item.role} ${wordsOf(item) || contentOf(item) || item.states.at(-1)}`,
  );
  const positions = new Map(outline.items.map((item, at) => [item, at]));
  for (const group of alike.values()) {
    if (needsContext(group)) addContext(group, outline, positions);
  }
  const kept = (/** @type {Item} */ item) => {
    const isSetting = SETTING_ROLES.has(item.role) && item.children.length > 0 && (item.name || item.role !== 'group');
    return item.isActive || isSetting || outline.frames.includes(item.element) ? [item] : item.children;
  };
  for (const item of all) {
    if (item.isActive && !item.name) item.text = [item.text, contentOf(item)].filter(Boolean).join(' ');
  }
  // In this order each item comes after its children.
  for (const item of all.toReversed()) item.children = item.children.flatMap(kept);
  return outline.top.children.flatMap(kept);
}

/** The first words inside an item. @param {Item} item */
function contentOf(item) {
  return item.children.filter(isPlain).slice(0, CONTEXT_REACH).map(wordsOf).join(' ');
}

/** @param {Item[]} group items with one role and the same words */
function needsContext(group) {
  const [first] = group;
  if (group.length === 1) return !wordsOf(first) && !['button', 'link', 'text'].includes(first.role);
  const href = Dom.attribute(first.element, 'href');
  const leadToOnePlace = href && href !== '#' && group.every((item) => Dom.attribute(item.element, 'href') === href);
  return !leadToOnePlace;
}

/** @param {Item[]} group @param {Outline} outline @param {Map<Item, number>} positions */
function addContext(group, outline, positions) {
  const ancestries = group.map((item) => nearAncestors(item.element));
  const membersBelow = tally(ancestries.flat());
  const offers = group.map((item, index) => {
    // A field without a name has no others to be told from. The words before it are probably its label.
    const around = group.length > 1 ? ancestries[index] : [];
    const own = around.filter((ancestor) => membersBelow.get(ancestor) === 1 && outline.spans.has(ancestor));
    const at = positions.get(item) ?? 0;
    const inside = outline.spans.get(item.element)?.end ?? at + 1;
    const wordsIn = (/** @type {Item[]} */ items) => {
      const headingsFirst = items.toSorted((a, b) => Number(b.role === 'heading') - Number(a.role === 'heading'));
      const sayers = headingsFirst.filter((other) => !['checkbox', 'button'].includes(other.role));
      return sayers.map(wordsOf).filter((words) => words && words !== wordsOf(item));
    };
    // The words of the smallest box around it that has any are the best, and else those that come just before it.
    const offered = [];
    for (const ancestor of own) {
      const { start, end } = /** @type {{ start: number, end: number }} */ (outline.spans.get(ancestor));
      const before = outline.items.slice(Math.max(start, at - 2 * CONTEXT_REACH), at);
      const after = outline.items.slice(inside, Math.min(end, inside + CONTEXT_REACH));
      offered.push(...wordsIn([...before, ...after]));
    }
    const justBefore = outline.items.slice(Math.max(0, at - CONTEXT_REACH), at).reverse();
    return [
      ...new Set(offered.length > 0 ? offered : wordsIn(justBefore.filter((other) => !other.isActive)).slice(0, 1)),
    ];
  });
  const timesOffered = tally(offers.flat());
  group.forEach((item, index) => {
    const telling = offers[index].filter((words) => timesOffered.get(words) === 1);
    item.context = telling.find((words) => /\p{L}{2}/u.test(words)) ?? telling[0] ?? offers[index][0];
  });
}

/** The nearest comes first. @param {Node} node */
function nearAncestors(node) {
  const ancestors = [];
  for (let at = above(node); at && ancestors.length < CONTEXT_REACH; at = above(at)) ancestors.push(at);
  return ancestors;
}

/** @template T @param {T[]} values */
function tally(values) {
  /** @type {Map<T, number>} */
  const counts = new Map();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  return counts;
}
