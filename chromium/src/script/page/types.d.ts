/** Shared by the nodes of one name. */
export interface Kind {
  name: string;
  mayHost: boolean;
  /** Whether it may be a frame, a control or a template. */
  isSpecial: boolean;
  /** The last report that listed this name, and at which place. */
  sentIn: number;
  sentAt: number;
}

/** One thing that a document shows: an element, or a run of words. */
export interface Item {
  element: Element;
  role: string;
  name: string;
  /** Its words, unless they are in its name or its children. */
  text: string;
  states: string[];
  children: Item[];
  /** Whether it takes input. */
  isActive: boolean;
  /** Whether it lies in an alert, a live region or the like. */
  isMessage: boolean;
  /** What suggests that script has made it clickable. */
  sign: '' | 'pointer' | 'listener';
  /** Words from around it that tell it from others of its name. */
  context?: string;
}

/** An element that an outline is in the middle of reading. */
export interface Place {
  outer: Place | null;
  element: Element;
  /** The nearest element whose edges end a run of words. */
  block: Element;
  /** The item that takes what is read here. */
  item: Item;
  showsText: boolean;
  style: CSSStyleDeclaration;
  hasPointer: boolean;
  isFaded: boolean;
  isClipped: boolean;
  /** Whether its words are the name of a control. */
  isLabel: boolean;
  isMessage: boolean;
  /** What parts its words from those around it. A link has its own item, and is still part of a sentence. */
  edge: 'none' | 'space' | 'link' | 'line';
  /** How many items, characters and fields the outline had at the element's start. */
  start: number;
  characterCount: number;
  fieldCount: number;
}

/** An item as the daemon gets it. */
export interface Line {
  depth: number;
  id: number;
  role: string;
  name: string;
  text: string;
  states: string[];
  isActive: boolean;
  isMessage: boolean;
  /** Null unless it is an invalid field. */
  complaint: string | null;
}

/** A node that one subscriber has been sent, as it was sent. */
export interface Shown {
  node: Node;
  id: number;
  parent: Shown | null;
  /** Null while it is collapsed. A frame's document is the daemon's business, so a frame has none. */
  children: Shown[] | null;
  /** Its shadow root or template content, which shows whenever it does. */
  attached: Shown | null;
  count: number;
  names: string[];
  form: [number, number, string] | null;
  isFrame: boolean;
  /** How far it was last expanded, and whether nodes that appear later are opened as far. */
  depth: number;
  keep: boolean;
  /** Whether its whole subtree is observed at once, by itself or by an ancestor. */
  covered: boolean;
  /** Scratch space for comparing lists of children. */
  index: number;
}

/** A text of a locator, and how to compare it. These three types are those of `util/src/locator/mod.rs`. */
export interface Words {
  text: string;
  mode: 'loose' | 'exact' | 'pattern' | 'patternInAnyCase';
}

export interface Role {
  role: string;
  name: Words | null;
  states: [string, string][];
}

export type SearchStep =
  | { kind: 'css' | 'xpath'; value: string }
  | { kind: 'text' | 'label' | 'placeholder' | 'alt' | 'title' | 'testId' | 'hasText' | 'hasNotText'; value: Words }
  | { kind: 'role'; value: Role }
  | { kind: 'has' | 'hasNot'; value: SearchStep[] }
  | { kind: 'visible'; value: boolean }
  | { kind: 'nth'; value: number };

/** Whether a text is all of the wanted words, has them as a part, or does not match. */
export type Fit = 'whole' | 'part' | undefined;

/** Something to read inside a match: its text, or else an attribute. */
export interface Field {
  steps: SearchStep[];
  attribute: string;
}

export interface AriaApi {
  getRole(element: Element): string | undefined;
  getName(element: Element): string;
}

/** `agent.rs` puts these before the files of this folder. */
declare global {
  const accessibilityTree: Record<'roleOf' | 'nameOf', (element: Element) => string | undefined>;
  function loadAriaApi(): AriaApi;
}

/** Why an element is not ready. The names are those of `Problem` in the engine's `error.rs`. */
export type Problem =
  | 'absent'
  | 'hidden'
  | 'disabled'
  | 'readOnly'
  | 'outsideViewport'
  | 'notFocused'
  | { noSuchOption: string }
  | { coveredBy: string };

export interface Point {
  x: number;
  y: number;
}

/** What the pointer needs of an element. It is `Needs` in the engine's `aim.rs`. */
export interface Needs {
  press: boolean;
  position?: Point | null;
}

/** Why an element is not ready, or else points on it in its frame's viewport. It is `Reach` in `aim.rs`. */
export interface Aim {
  problem?: Problem;
  points?: Point[];
  origin?: Point;
  animates?: boolean;
  hasFrames?: boolean;
}

export type Device = 'mouse' | 'finger' | 'keyboard';

/** What became of input. The engine's `guard.rs` explains each case. */
export type Landing = 'unseen' | 'landed' | 'rejected' | { astray: string } | { slipped: string };

/** The options to choose in a list. */
export interface Wanted {
  values: string[];
  labels: string[];
  indexes: number[];
}

export interface CheckState {
  isChecked: boolean;
  isRadio: boolean;
  identity: string;
}

/** The outcome of readying an element. A problem may pass, and a refusal will not. */
export interface Readied {
  problem?: Problem;
  refusal?: string;
  /** Whether the value is picked rather than typed, so that no input can set it. */
  isPicked?: boolean;
  /** Whether the field is so short that it is likely one of several boxes, which pass the focus on. */
  isBox?: boolean;
}

/** One thing that the daemon asks of a view. */
export interface Step {
  op: 'open' | 'pull' | 'poll' | 'expand' | 'collapse' | 'reveal';
  id: number;
  depth: number;
  keep: boolean;
  live: boolean;
}

declare global {
  /** TypeScript's own declarations lack it. */
  const scheduler: { postTask(task: () => void, options: { delay: number }): Promise<void> };
}
