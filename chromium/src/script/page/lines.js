// An outline as the list of lines that `drive/outline.rs` in the engine reads.

/* global idOf, Outline, withoutRepeats, onlyActive, complaintOf, quoted, shortened */
/* exported outlineOf, linesOf, activeLinesOf, lineOf */

/** @typedef {import('./types').Line} Line */

/** The daemon cuts texts further. It needs more than it shows to find where two of them differ. */
const LONGEST_TEXT = 1_000_000;
/** Nested elements repeat each other's words in their names, so those are kept shorter. */
const LONGEST_NAME = 10_000;
const LONGEST_CONTEXT = 60;

/** @param {Element | null} root @param {Purpose} purpose @param {Set<Node>} listening */
function outlineOf(root, purpose, listening = new Set()) {
  const outline = new Outline(root ?? document.createElement('body'), purpose, listening);
  outline.top.children = withoutRepeats(outline.top.children, outline.top);
  return outline;
}

/** @param {Item} item @param {number} depth @returns {Line} */
function lineOf(item, depth) {
  const context = item.context ? `in ${quoted(item.context, LONGEST_CONTEXT)}` : '';
  const complaint = item.states.includes('invalid') ? complaintOf(item.element) : null;
  return {
    depth,
    id: idOf(item.element),
    role: item.role,
    name: shortened(item.name, LONGEST_NAME).toWellFormed(),
    text: shortened(item.text, LONGEST_TEXT).toWellFormed(),
    states: [...item.states, context].filter(Boolean),
    isActive: item.isActive,
    isMessage: item.isMessage && !item.isActive,
    complaint: complaint && shortened(complaint, LONGEST_NAME).toWellFormed(),
  };
}

/** @param {Item[]} items */
function linesOf(items) {
  const lines = [];
  const left = items.map((item) => ({ item, depth: 0 })).reverse();
  for (let next = left.pop(); next; next = left.pop()) {
    const { item, depth } = next;
    lines.push(lineOf(item, depth));
    for (const child of item.children.toReversed()) left.push({ item: child, depth: depth + 1 });
  }
  return lines;
}

/** @param {Outline} outline */
const activeLinesOf = (outline) => linesOf(onlyActive(outline));
