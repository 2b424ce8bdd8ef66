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
