// Form controls and editors: giving them the focus, readying them for text, and reading their state.

/* global Dom, Ui, shadowOf, drawnLine, isSwitchedOff, isVisible, isInert, textOf, squeezed, shortened, brief */
/* exported hasFocus, focusedElement, controlFor, takeFocus, isBox, TextFill, optionsToChoose, announceChange, checkStateOf,
   raisePaste */

/** @typedef {import('./types').Readied} Readied */

/** The types of input whose value is picked rather than typed. */
const PICKED_TYPES = ['date', 'time', 'datetime-local', 'month', 'week', 'color', 'range'];
const MOST_OPTIONS_NAMED = 20;
/** Codes, card numbers and dates are split over boxes that take at most so many characters. */
const LONGEST_BOX = 5;

/** Whether the focus is on an element, or in its shadow root. @param {Element} element */
const hasFocus = (element) => Ui.root(element).activeElement === element;

/** The innermost element that has this document's focus. */
function focusedElement() {
  let element = document.activeElement ?? document.documentElement;
  for (let inner; (inner = shadowOf(element)?.activeElement);) element = inner;
  return element;
}

/**
 * The control that a user means by an element: itself, that of the label around it, or the only one in its shadow root.
 * @param {Element} element
 * @param {string} selector matches the controls that will do
 */
function controlFor(element, selector) {
  if (Ui.matches(element, selector)) return element;
  const control = drawnLine(element).find((at) => at instanceof HTMLLabelElement)?.control;
  if (control?.matches(selector)) return control;
  const inner = shadowOf(element)?.querySelectorAll(selector);
  return inner?.length === 1 ? inner[0] : element;
}

/** @param {Element} element @returns {Readied | undefined} */
function whyUnusable(element) {
  if (!Ui.isConnected(element)) return { problem: 'absent' };
  if (!isVisible(element)) return { problem: 'hidden' };
  if (isSwitchedOff(element)) return { problem: 'disabled' };
}

/** A part of an editor cannot have the focus, so the whole editor takes it. @param {Element} element */
function focusHolderOf(element) {
  if (Ui.matches(element, 'input, textarea, :read-only')) return element;
  return drawnLine(element).find((at) => !at.parentElement?.matches(':read-write')) ?? element;
}

/** @param {Element} element @returns {Readied & { holder?: Element }} */
function takeFocus(element) {
  const unusable = whyUnusable(element);
  if (unusable) return unusable;
  const holder = focusHolderOf(element);
  if (holder instanceof HTMLElement) HTMLElement.prototype.focus.call(holder);
  else if (holder instanceof SVGElement) holder.focus();
  if (!hasFocus(holder)) {
    // A widget often hands the focus to a field inside it, whose keys then pass through the widget.
    const focused = focusedElement();
    return drawnLine(focused).includes(element) ? { holder: focused } : { problem: 'notFocused' };
  }
  const selection = /** @type {Selection} */ (getSelection());
  if (holder !== element && !element.contains(selection.focusNode)) selection.collapse(element, 0);
  return { holder };
}

/** @param {Element} element */
const isBox = (element) =>
  element instanceof HTMLInputElement && element.maxLength > 0 && element.maxLength <= LONGEST_BOX;

/** Whether a field shows this number, perhaps with a currency or more zeros. @param {string} shown @param {string} number */
function showsNumber(shown, number) {
  return /^-?\d+\.?\d*$/.test(number) && parseFloat(shown.replace(/[^\d.-]/g, '')) === Number(number);
}

/** @param {Element} element */
function announceChange(element) {
  element.dispatchEvent(new Event('input', { bubbles: true, composed: true }));
  element.dispatchEvent(new Event('change', { bubbles: true }));
}

/** One text on its way into one field. No refusal quotes the text, which may be a password. */
class TextFill {
  /** @param {Element} element @param {string} text @param {boolean} append */
  constructor(element, text, append) {
    this.element = element;
    this.root = Ui.root(element);
    this.field = element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement ? element : undefined;
    this.isPicked = element instanceof HTMLInputElement && PICKED_TYPES.includes(element.type);
    this.text = text;
    this.append = append && !this.isPicked;
    this.before = '';
  }

  content() {
    return this.field?.value ?? textOf(this.element);
  }

  wanted() {
    const text = this.append ? this.before + this.text : this.text;
    return text.replace(/\r\n?/g, '\n');
  }

  /** Gives the field the focus, and selects what the text will replace. @returns {Readied & { holder?: Element }} */
  ready() {
    const { element, field } = this;
    const unusable = whyUnusable(element);
    if (unusable) return unusable;
    if (field?.readOnly) return { problem: 'readOnly' };
    if (!this.isPicked && !Ui.matches(element, ':read-write')) return { refusal: `${brief(element)} takes no text` };
    this.before = this.content();
    const refusal = this.refusal();
    if (refusal) return { refusal };
    const focused = takeFocus(element);
    if (focused.problem || this.isPicked) return { ...focused, isPicked: this.isPicked };
    // The page may show the value in another form while the field has the focus.
    this.before = this.content();
    if (field) field.select();
    else getSelection()?.selectAllChildren(element);
    if (this.append && field) getSelection()?.modify('move', 'forward', 'documentboundary');
    else if (this.append) getSelection()?.collapseToEnd();
    return focused;
  }

  /** Why the browser would drop or change the text. */
  refusal() {
    const { field } = this;
    if (!field) return undefined;
    const wanted = this.wanted();
    const isNumber = field.type === 'number';
    if (!this.isPicked && !isNumber) {
      const isTooLong = field.maxLength >= 0 && wanted.length > field.maxLength;
      return isTooLong ? `${brief(field)} takes at most ${field.maxLength} characters` : undefined;
    }
    // The browser replaces a value that the type does not allow, which a copy of the field shows.
    const copy = /** @type {HTMLInputElement} */ (field.cloneNode());
    copy.value = wanted.trim();
    let isKept = copy.value !== '' || wanted === '';
    if (field.type === 'color') isKept = copy.value === wanted.toLowerCase();
    if (field.type === 'range') isKept = wanted !== '' && Number(copy.value) === Number(wanted);
    return isKept ? undefined : `the text is no value for an input of type ${field.type}`;
  }

  /** Sets the value of a field that cannot be typed into. */
  pick() {
    const field = /** @type {HTMLInputElement} */ (this.element);
    field.value = this.text.trim();
    // The browser has its own way to write a value, such as a time without zero seconds.
    this.text = field.value;
    announceChange(this.element);
  }

  /** The field that a page has rendered in place of this one. */
  successor() {
    const { id, name } = this.field ?? {};
    const fields = /** @type {NodeListOf<HTMLInputElement>} */ (this.root.querySelectorAll('input, textarea'));
    const alike = [...fields].filter((field) => field.id === id && field.name === name);
    return (id || name) && alike.length === 1 ? alike[0] : undefined;
  }

  /** A page may format the text, as a mask for phone numbers does, but not drop it, cut it or put the old one back. */
  hasText() {
    const content = Ui.isConnected(this.element) ? this.content() : this.successor()?.value;
    // A field that has given way to something else, such as the next step of a form, has nothing more to show.
    if (content === undefined) return true;
    const bare = (/** @type {string} */ text) => text.replace(/[^\p{L}\p{N}]/gu, '').toLowerCase();
    const wanted = this.wanted();
    if (content.trim() === wanted.trim()) return true;
    // A mask that has refused the text shows only its blanks, as in `(___) ___`.
    if (content.includes('_') && !bare(content) && bare(wanted)) return false;
    if (showsNumber(content, wanted)) return true;
    const isOnlyStart = bare(content).length < bare(wanted).length && bare(wanted).startsWith(bare(content));
    // The first box of a code may hand the rest of the text, and the focus, to the others.
    const isCutShort = isOnlyStart && hasFocus(this.element);
    if (content !== this.before) return content !== '' && !isCutShort;
    // The old text may be the formatted form of the new one.
    return bare(content) === bare(wanted) && content.length >= wanted.replace(/\s/g, '').length;
  }
}

/**
 * @param {Element} select
 * @param {import('./types').Wanted} wanted
 * @returns {Readied & { options?: HTMLOptionElement[] }}
 */
function optionsToChoose(select, { values, labels, indexes }) {
  if (!(select instanceof HTMLSelectElement)) return { refusal: 'the target is not a <select>' };
  const unusable = whyUnusable(select);
  if (unusable) return unusable;
  // No pointer or focus is involved, so nothing else notices that a modal dialog shuts the rest of the page off.
  if (isInert(select)) return { problem: 'disabled' };
  const all = [...select.options];
  const usable = all.filter((option) => !option.matches(':disabled'));
  const chosen = [
    ...values.map((value) => usable.find((option) => option.value === value)),
    ...labels.map((label) => usable.find((option) => squeezed(option.label) === squeezed(label))),
    ...indexes.map((index) => usable.find((option) => option === all[index])),
  ];
  const options = chosen.filter((option) => option !== undefined);
  if (options.length < chosen.length) return { problem: { noSuchOption: listOptions(usable).toWellFormed() } };
  if (!select.multiple && options.length !== 1) return { refusal: 'this <select> takes exactly one option' };
  return { options };
}

/** @param {HTMLOptionElement[]} options */
function listOptions(options) {
  const quoted = (/** @type {string} */ text) => JSON.stringify(shortened(text, 40));
  const names = options.slice(0, MOST_OPTIONS_NAMED).map(({ label, value }) => {
    return label === value ? quoted(label) : `${quoted(label)} (value ${quoted(value)})`;
  });
  const more = options.length - names.length;
  return (names.join(', ') || 'none') + (more ? ` and ${more} more` : '');
}

/** @param {Element} element @returns {import('./types').CheckState | null} null if it cannot be checked */
function checkStateOf(element) {
  const roles = '[role=checkbox], [role=radio], [role=switch], [role=menuitemcheckbox], [role=menuitemradio]';
  const selector = `input[type=checkbox], input[type=radio], [aria-checked], ${roles}`;
  // The element may be the caption inside an ARIA checkbox.
  const control = drawnLine(controlFor(element, selector)).find((at) => Ui.matches(at, selector));
  if (!control) return null;
  const isNative = control instanceof HTMLInputElement && ['checkbox', 'radio'].includes(control.type);
  const attributes = ['id', 'name', 'value', 'aria-label'].map((name) => Dom.attribute(control, name));
  const captions = isNative ? [...(control.labels ?? [])] : [control];
  return {
    isChecked: isNative ? control.checked : Ui.matches(control, '[aria-checked=true i]'),
    isRadio: isNative && control.type === 'radio',
    identity: JSON.stringify([attributes, captions.map(textOf)]),
  };
}

/**
 * The event carries data of its own, since the system's clipboard is the user's.
 * @param {string} text
 * @returns {boolean} whether the page lets the text be inserted
 */
function raisePaste(text) {
  const clipboardData = new DataTransfer();
  clipboardData.setData('text/plain', text);
  const event = new ClipboardEvent('paste', { clipboardData, bubbles: true, cancelable: true, composed: true });
  return EventTarget.prototype.dispatchEvent.call(focusedElement(), event);
}
