// The rows and cells of a table or a grid. `drive/records.rs` in the engine lays them out as records.

/* global Dom, eachShown, isVisible, textsOf */
/* exported rowsOf, tableAt */

const TABLE_ROLES = new Set(['table', 'grid', 'treegrid']);
const HEADER_ROLES = new Set(['columnheader', 'rowheader']);

/** @param {Element} element */
const givenRole = (element) => Dom.attribute(element, 'role')?.trim().toLowerCase() ?? '';

/** @param {Element} element */
const isTable = (element) => element instanceof HTMLTableElement || TABLE_ROLES.has(givenRole(element));

/** @param {Element} element */
const isRow = (element) => element instanceof HTMLTableRowElement || givenRole(element) === 'row';

/** @param {Element} element */
function isCell(element) {
  const role = givenRole(element);
  return element instanceof HTMLTableCellElement || HEADER_ROLES.has(role) || role === 'cell' || role === 'gridcell';
}

/**
 * The outermost elements of a kind inside another. Those of nested tables are left out.
 * @param {Element} parent
 * @param {(element: Element) => boolean} isOfKind
 * @param {boolean} withHidden
 */
function partsOf(parent, isOfKind, withHidden) {
  const parts = [];
  const left = [parent];
  for (let element = left.pop(); element; element = left.pop()) {
    if (element !== parent && isOfKind(element)) {
      if (withHidden || getComputedStyle(element).display !== 'none') parts.push(element);
    } else if (element === parent || !(element instanceof HTMLTableElement && parent instanceof HTMLTableElement)) {
      /** @type {Element[]} */
      const children = [];
      eachShown(element, (child) => void (child instanceof Element && children.push(child)));
      for (const child of children.reverse()) left.push(child);
    }
  }
  return parts;
}

/** The element itself if it is a table, or else the only table in it. @param {Element} element */
function tableAt(element) {
  if (isTable(element)) return element;
  const tables = partsOf(element, isTable, false).filter(isVisible);
  return tables.length === 1 ? tables[0] : undefined;
}

/** @param {Element} table */
function rowsOf(table) {
  const withHidden = !isVisible(table);
  const rows = partsOf(table, isRow, withHidden).filter((row) => withHidden || isVisible(row));
  const cellsOfRows = rows.map((row) => partsOf(row, isCell, withHidden));
  const isInHead = (/** @type {Element} */ row) => Dom.parent(row)?.nodeName.toLowerCase() === 'thead';
  const headCells = cellsOfRows.filter((_, index) => isInHead(rows[index])).flat();
  const bodyCells = cellsOfRows.filter((_, index) => !isInHead(rows[index])).flat();
  // A field in the head is a filter, and no part of its column's name.
  const texts = [...textsOf(headCells, false), ...textsOf(bodyCells, true)];
  const textOfCell = new Map([...headCells, ...bodyCells].map((cell, index) => [cell, texts[index]]));
  return rows.map((row, index) => ({
    isInHead: isInHead(row),
    startsGroup: index === 0 || (row instanceof HTMLTableRowElement && Dom.parent(row) !== Dom.parent(rows[index - 1])),
    cells: cellsOfRows[index].map((cell) =>
      describeCell(cell, withHidden || isVisible(cell) ? textOfCell.get(cell) : ''),
    ),
  }));
}

/** @param {Element} cell @param {string | undefined} text */
function describeCell(cell, text) {
  const role = givenRole(cell);
  const isNative = cell instanceof HTMLTableCellElement;
  const isHeader = HEADER_ROLES.has(role) || Dom.localName(cell) === 'th';
  const isOfRow = role === 'rowheader' || (isNative && cell.scope.startsWith('row'));
  const count = (/** @type {string} */ name) =>
    Math.min(Math.max(parseInt(Dom.attribute(cell, name) ?? '') || 0, 0), 65534);
  return {
    text,
    isColumnHeader: isHeader && !isOfRow,
    columns: isNative ? cell.colSpan : count('aria-colspan') || 1,
    rows: isNative ? cell.rowSpan : count('aria-rowspan') || 1,
    position: count('aria-colindex'),
  };
}
