// Finding the points of this document's viewport at which the pointer reaches an element.

/* global Dom, getter, shadowOf, isVisible, drawnIn, eachShown, textOf, brief */
/* exported Ui, drawnLine, elementAt, isSwitchedOff, shownViewport, PointerTarget */

/** @typedef {import('./types').Point} Point */
/** @typedef {{ element: Element, rect: DOMRect }} Surface */

/** A form's controls shadow its properties by their names, so those are taken from the prototypes. */
const Ui = {
  isConnected: getter(Node, 'isConnected'),
  textContent: getter(Node, 'textContent'),
  /** @type {(element: Element, selector: string) => boolean} */
  matches: Function.prototype.call.bind(Element.prototype.matches),
  /** @type {(element: Element) => DOMRectList} */
  rects: Function.prototype.call.bind(Element.prototype.getClientRects),
  /** @type {(element: Element) => DOMRect} */
  box: Function.prototype.call.bind(Element.prototype.getBoundingClientRect),
  /** @type {(node: Node) => Document | ShadowRoot} */
  root: Function.prototype.call.bind(Node.prototype.getRootNode),
};

/** A click on one of these does something of its own. Text fields are left out, since they only take the focus. */
const CLICKABLE = [
  'a[href], area[href], button, select, summary, label, iframe, [onclick]',
  'input:is([type=button], [type=submit], [type=reset], [type=image], [type=file], [type=checkbox], [type=radio])',
  '[role=button], [role=link], [role=checkbox], [role=radio], [role=switch], [role=tab], [role=option]',
  '[role^=menuitem], [role=treeitem]',
].join();
/** The shares of a box's width and height at which points are tried, from the middle outward. */
const AIM_SHARES = [0.5, 0.3, 0.7, 0.15, 0.85, 0.03, 0.97];
/** It bounds the work on an element that has many lines or children. */
const MOST_SURFACES = 20;
/** Only so many of the surfaces are searched all over. */
const MOST_SEARCHED_SURFACES = 3;

/** An element and those in which it is drawn, innermost first. @param {Element} element */
function drawnLine(element) {
  const line = [];
  for (let at = /** @type {Element | undefined} */ (element); at; at = drawnIn(at)) line.push(at);
  return line;
}

/** The innermost element at a point, searching from `outer` down through shadow roots. @param {Point} point */
function elementAt({ x, y }, outer = document.elementFromPoint(x, y)) {
  let element = outer;
  while (element) {
    const root = shadowOf(element);
    const inner = root?.elementFromPoint(x, y);
    // A root also reports the slotted or outer elements that cover the point.
    if (!inner || Ui.root(inner) !== root) break;
    element = inner;
  }
  return element;
}

/** Whether the page has made an element unusable. @param {Element} element */
function isSwitchedOff(element) {
  const line = drawnLine(element);
  const nearest = line.find((at) => Ui.matches(at, CLICKABLE));
  if (nearest instanceof HTMLLabelElement && nearest.control?.matches(':disabled')) return true;
  // A disabled fieldset disables its controls, which then match by themselves, but not its links.
  if (line.some((at) => Ui.matches(at, ':disabled:not(fieldset)'))) return true;
  const marked = line.find((at) => Ui.matches(at, '[aria-disabled=true i], [aria-disabled=false i]'));
  if (marked && Ui.matches(marked, '[aria-disabled=true i]')) return true;
  return getComputedStyle(element).getPropertyValue('interactivity') === 'inert';
}

/** @param {Text} text */
function rectsOfText(text) {
  const range = new Range();
  range.selectNodeContents(text);
  return [...range.getClientRects()];
}

/** @param {Element} element @param {Iterable<DOMRect>} rects @returns {Surface[]} */
function asSurfaces(element, rects) {
  // A straight line in SVG has a box without width or without height.
  const isLine = element instanceof SVGGeometryElement;
  const filled = [...rects].filter(({ width, height }) => (isLine ? width || height : width && height));
  return filled.map((rect) => ({ element, rect }));
}

/** An area of an image map has no box, but covers a part of its image. @param {HTMLAreaElement} area */
function surfacesOfArea(area) {
  const map = area.closest('map');
  const images = [...Ui.root(area).querySelectorAll('img')];
  const image = images.find(({ useMap }) => useMap === `#${map?.name}` || useMap === `#${map?.id}`);
  if (!image || !isVisible(image)) return [];
  const box = Ui.box(image);
  const numbers = (area.coords.match(/-?[\d.]+/g) ?? []).map(Number);
  let xs = numbers.filter((_, index) => index % 2 === 0);
  let ys = numbers.filter((_, index) => index % 2 === 1);
  if (/^circ/i.test(area.shape)) {
    const [x, y, radius] = numbers;
    xs = [x - radius, x + radius];
    ys = [y - radius, y + radius];
  }
  if (/^default$/i.test(area.shape) || !ys.length) return asSurfaces(image, [box]);
  const scale = box.width / image.offsetWidth;
  const left = Math.min(...xs) * scale;
  const top = Math.min(...ys) * scale;
  const rect = new DOMRect(box.x + left, box.y + top, Math.max(...xs) * scale - left, Math.max(...ys) * scale - top);
  return asSurfaces(image, [rect]);
}

/** The outermost boxes inside an element. @param {Element} element */
function innerSurfaces(element) {
  /** @type {Surface[]} */
  const surfaces = [];
  const parents = [element];
  for (const parent of parents) {
    eachShown(parent, (child) => {
      if (surfaces.length >= MOST_SURFACES) return;
      if (child instanceof Text) surfaces.push(...asSurfaces(parent, rectsOfText(child)));
      if (!(child instanceof Element) || !isVisible(child)) return;
      const own = asSurfaces(child, Ui.rects(child));
      surfaces.push(...own);
      if (!own.length && showsOverflow(child)) parents.push(child);
    });
  }
  return surfaces;
}

/** @param {Element} element */
function showsOverflow(element) {
  const { overflow, display } = getComputedStyle(element);
  return overflow === 'visible' || display === 'contents' || display === 'inline';
}

/** The boxes in which an element shows. There are none if it is hidden. @param {Element} element */
function surfacesOf(element) {
  if (element instanceof HTMLAreaElement) return surfacesOfArea(element);
  if (!isVisible(element)) return [];
  const own = asSurfaces(element, Ui.rects(element));
  // An element with `display: contents`, or with only floats inside, shows through its children.
  return own.length || !showsOverflow(element) ? own : innerSurfaces(element);
}

/** The part of the layout viewport that shows. It is smaller when a mobile page is zoomed in. */
function shownViewport() {
  const { offsetLeft, offsetTop, width, height } = /** @type {VisualViewport} */ (visualViewport);
  return new DOMRect(offsetLeft, offsetTop, width, height);
}

/** @param {DOMRect} one @param {DOMRect} other */
function overlapOf(one, other) {
  const left = Math.max(one.left, other.left);
  const top = Math.max(one.top, other.top);
  const width = Math.min(one.right, other.right) - left;
  const height = Math.min(one.bottom, other.bottom) - top;
  return width < 0 || height < 0 ? undefined : new DOMRect(left, top, width, height);
}

/** The elements that clip an element, without those whose overflow belongs to the viewport. @param {Element} element */
function clippersOf(element) {
  const ancestors = drawnLine(element).slice(1);
  const inner = ancestors.filter((at) => at !== document.documentElement && at !== document.scrollingElement);
  return inner.filter((at) => !showsOverflow(at));
}

/** @param {DOMRect} rect @param {number} shareX @param {number} shareY @returns {Point} */
function pointIn(rect, shareX, shareY) {
  // The rounding keeps the middle of a pulsing element in one place.
  const rounded = (/** @type {number} */ value) => Math.round(value * 100) / 100;
  return { x: rounded(rect.x + rect.width * shareX), y: rounded(rect.y + rect.height * shareY) };
}

/** Points that may be on a surface, the likeliest first. @param {Surface} surface @param {boolean} isThorough */
function* pointsOn({ element, rect }, isThorough) {
  let shown = overlapOf(rect, shownViewport());
  if (!shown) return;
  yield pointIn(shown, 0.5, 0.5);
  // A positioned element may escape a clip, so one that would leave nothing is passed over.
  for (const clipper of clippersOf(element)) shown = overlapOf(shown, Ui.box(clipper)) ?? shown;
  for (const [ring, outer] of AIM_SHARES.slice(0, isThorough ? undefined : 1).entries()) {
    for (const inner of AIM_SHARES.slice(0, ring)) {
      yield pointIn(shown, outer, inner);
      yield pointIn(shown, inner, outer);
    }
    yield pointIn(shown, outer, outer);
  }
  if (!(element instanceof SVGGeometryElement)) return;
  // A shape without a fill is hit only on its outline.
  for (const share of AIM_SHARES) {
    const { x, y } = element.getPointAtLength(element.getTotalLength() * share);
    const onScreen = new DOMPoint(x, y).matrixTransform(element.getScreenCTM() ?? undefined);
    yield { x: onScreen.x, y: onScreen.y };
  }
}

/** An element as something to point at. */
class PointerTarget {
  /** @param {Element} element @param {import('./types').Needs} needs */
  constructor(element, needs) {
    this.element = element;
    this.needs = needs;
  }

  /** Pages hide these inputs and style their labels, where a click does the same. */
  labels() {
    const { element } = this;
    const isStyled = element instanceof HTMLInputElement && ['checkbox', 'radio', 'file'].includes(element.type);
    return isStyled && this.needs.press && !this.needs.position ? [...(element.labels ?? [])] : [];
  }

  surfaces() {
    return [this.element, ...this.labels()].flatMap(surfacesOf).slice(0, MOST_SURFACES);
  }

  /** The point that was asked for, or else the middle of a surface. @param {Surface} surface @returns {Point} */
  anchor(surface) {
    const { position } = this.needs;
    if (!position) return pointIn(surface.rect, 0.5, 0.5);
    const box = surface.element === this.element ? Ui.box(this.element) : surface.rect;
    const { borderLeftWidth, borderTopWidth } = getComputedStyle(this.element);
    return { x: box.x + parseFloat(borderLeftWidth) + position.x, y: box.y + parseFloat(borderTopWidth) + position.y };
  }

  /** @param {Surface[]} surfaces */
  *candidates(surfaces) {
    if (this.needs.position) {
      yield this.anchor(surfaces[0]);
      return;
    }
    for (const [index, surface] of surfaces.entries()) yield* pointsOn(surface, index < MOST_SEARCHED_SURFACES);
    // A group of thin shapes may have slipped through the grid.
    for (const surface of innerSurfaces(this.element)) yield* pointsOn(surface, false);
  }

  /** @param {number} most how many points are wanted @returns {import('./types').Aim} */
  aim(most) {
    const surfaces = this.surfaces();
    if (!surfaces.length) return { problem: 'hidden' };
    if (this.needs.press && isSwitchedOff(this.element)) return { problem: 'disabled' };
    const aim = this.sift(this.candidates(surfaces), most);
    return aim.problem ? { ...aim, points: [this.anchor(surfaces[0])] } : aim;
  }

  /**
   * Keeps the points that reach the element, or says what is in the way of the first.
   * @param {Iterable<Point>} candidates
   * @param {number} most
   * @returns {import('./types').Aim}
   */
  sift(candidates, most) {
    const viewport = shownViewport();
    const points = [];
    const onEdges = [];
    let cover;
    for (const point of candidates) {
      const { x, y } = point;
      const isInView = x >= viewport.left && x < viewport.right && y >= viewport.top && y < viewport.bottom;
      const hit = isInView ? elementAt(point) : null;
      if (!this.accepts(hit, point)) {
        cover ??= hit;
        continue;
      }
      // The browser rounds a pointer's position, so a point on an edge is the last resort.
      const isInside = this.isAt({ x: x - 1, y: y - 1 }) && this.isAt({ x: x + 1, y: y + 1 });
      if (isInside) points.push(point);
      else onEdges.push(point);
      if (points.length === most) break;
    }
    points.push(...onEdges);
    if (points.length) return { points: points.slice(0, most), origin: { x: viewport.x, y: viewport.y } };
    return { problem: cover ? { coveredBy: brief(cover).toWellFormed() } : 'outsideViewport' };
  }

  /** @param {Point} point */
  isAt(point) {
    return this.accepts(elementAt(point), point);
  }

  /** Whether input that goes to `hit` counts as input to this element. @param {Element | null} hit @param {Point} point */
  accepts(hit, point) {
    if (!hit) return false;
    const { element } = this;
    const line = drawnLine(PointerTarget.slotAt(hit, point) ?? hit);
    /** The controls that the input passes on its way up to the element. @type {Element[]} */
    const controls = [];
    for (const at of line) {
      if (at === element) return controls.every((control) => this.mayPassThrough(control));
      if (at instanceof HTMLLabelElement && at.control === element) return controls.length === 0;
      if (Ui.matches(at, CLICKABLE)) controls.push(at);
    }
    // A styled slider hides its input inside the thumb that is dragged.
    if (element instanceof HTMLInputElement && element.type === 'range' && hit === element.parentElement) return true;
    const enclosing = drawnLine(element).find((at) => Ui.matches(at, CLICKABLE));
    // A transparent input often lies over its label.
    if (enclosing instanceof HTMLLabelElement && enclosing.control === hit) return true;
    // An icon or a caption inside a button often lets the pointer through to that button.
    return enclosing !== undefined && enclosing === controls[0] && getComputedStyle(element).pointerEvents === 'none';
  }

  /** Slotted text is reported as its host. @param {Element} host @param {Point} point */
  static slotAt(host, { x, y }) {
    const spot = new DOMRect(x, y);
    const isThere = (/** @type {Node} */ node) =>
      node instanceof Text && rectsOfText(node).some((rect) => overlapOf(rect, spot));
    const slots = [...(shadowOf(host)?.querySelectorAll('slot') ?? [])];
    return slots.find((slot) => slot.assignedNodes().some(isThere));
  }

  /**
   * A click on a card must not press its Delete button, but a wrapper stands for the one control that it wraps.
   * @param {Element} control
   */
  mayPassThrough(control) {
    const { element } = this;
    if (!this.needs.press || this.needs.position) return true;
    if (element instanceof HTMLLabelElement) return control === element.control;
    if (this.isFilledBy(control)) return true;
    if (Dom.attribute(element, 'onclick') !== null) return false;
    const isAloneInCell = Ui.matches(element, 'td, th') && element.querySelectorAll(CLICKABLE).length === 1;
    const isWrapped = isAloneInCell || Ui.matches(control, 'a, label') || Ui.root(control) !== Ui.root(element);
    return isWrapped && textOf(control) === textOf(element);
  }

  /** @param {Element} control */
  isFilledBy(control) {
    const surfaces = surfacesOf(this.element);
    const corners = surfaces.flatMap(({ rect }) => [pointIn(rect, 0.15, 0.15), pointIn(rect, 0.85, 0.85)]);
    return corners.every((corner) => {
      const hit = elementAt(corner);
      return hit !== null && drawnLine(hit).includes(control);
    });
  }

  /** Scrolls the element to these shares of the width and the height of its scrollers. @param {Point} shares */
  reveal(shares) {
    const surface = () => {
      const surfaces = this.surfaces();
      return surfaces.find(({ element }) => this.labels().some((label) => label === element)) ?? surfaces[0];
    };
    if (!surface()) return;
    const boxed = drawnLine(surface().element).find((at) => Ui.rects(at).length) ?? this.element;
    /** @type {Record<number, ScrollLogicalPosition>} */
    const edges = { 0: 'start', 1: 'end' };
    const options = { inline: edges[shares.x] ?? 'center', block: edges[shares.y] ?? 'center' };
    Element.prototype.scrollIntoView.call(boxed, { ...options, behavior: 'instant' });
    // The browser can only align a whole box, and only with an edge or the middle.
    const isWholeBox = !this.needs.position && Ui.rects(surface().element).length === 1;
    const isAligned = [0, 0.5, 1].includes(shares.y) && isWholeBox && !(this.element instanceof HTMLAreaElement);
    if (isAligned || shares.x in edges || shares.y in edges) return;
    for (const scroller of [...clippersOf(boxed), undefined]) {
      const from = this.anchor(surface());
      const to = pointIn(scroller ? Ui.box(scroller) : shownViewport(), shares.x, shares.y);
      /** @type {ScrollToOptions} */
      const distance = { left: from.x - to.x, top: from.y - to.y, behavior: 'instant' };
      if (scroller) Reflect.apply(Element.prototype.scrollBy, scroller, [distance]);
      else scrollBy(distance);
    }
  }
}
