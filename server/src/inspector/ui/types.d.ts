// The API's messages as JSON, in which a field with its default value is left out.

export interface Header {
  name: string;
  value?: string;
}
export interface Headers {
  entries?: Header[];
  state?: string;
  reason?: string;
  wireOrder?: boolean;
}
export interface Body {
  state?: string;
  reason?: string;
  size?: number;
}
export interface Timings {
  blockedMs?: number;
  dnsMs?: number;
  connectMs?: number;
  tlsMs?: number;
  sendMs?: number;
  waitMs?: number;
  receiveMs?: number;
}
export interface Exchange {
  id: number;
  inFlight?: boolean;
  startTime?: string;
  error?: string;
  resourceType?: string;
  source?: string;
  previousHop?: number;
  nextHop?: number;
  rules?: string[];
  timings?: Timings;
  miss?: { reason?: string; passed?: boolean; nearestRequest?: string; differences?: string[] };
  request: { method?: string; url: string; headers?: Headers; body?: Body };
  response?: { status?: number; statusText?: string; headers?: Headers; body?: Body; mimeType?: string };
  requester?: { pageId?: string; frameId?: string; workerId?: string; workerType?: string };
  initiator?: {
    type?: string;
    url?: string;
    line?: number;
    stack?: { function?: string; url?: string; line?: number }[];
  };
  connection?: { protocol?: string; remoteIp?: string; remotePort?: number; tls?: Record<string, string> };
}
export interface Message {
  exchangeId: number;
  time?: string;
  kind?: string;
  sent?: boolean;
  text?: string;
  binary?: string;
  body?: Body;
  eventName?: string;
}
export interface LogEvent {
  sequence: number;
  pending?: Exchange;
  completed?: Exchange;
  amended?: Exchange;
  message?: Message;
  loss?: { reason: string };
}
export interface Session {
  id: string;
  label?: string;
  state: string;
  endReason?: string;
  startTime?: string;
  totals?: Partial<
    Record<'exchanges' | 'failed' | 'incompleteBodies' | 'provisionalHeaders' | 'losses' | 'bodyBytes', number>
  >;
}
export interface Page {
  id: string;
  url?: string;
  title?: string;
}
export interface DomNode {
  nodeId: number;
  parentId?: number;
  previousId?: number;
  nodeType: number;
  nodeName: string;
  localName?: string;
  nodeValue?: string;
  attributes?: string[];
  childNodeCount?: number;
  expanded?: boolean;
  shadowRootType?: string;
  documentURL?: string;
  form?: { value?: string; passwordLength?: number; checked?: boolean };
}
export interface Rule {
  id: string;
  hits?: number;
  hiddenBy?: string;
  times?: number;
  match?: { urls?: string[]; method?: string };
  mock?: { status?: number; fail?: string };
  modify?: object;
  replay?: object;
  cache?: object;
}
export interface Rules {
  blocklist?: { patterns?: string[]; lists?: { file?: string; filters?: number }[]; hits?: number };
  rules?: Rule[];
  throttle?: { offline?: boolean };
}

/** What a view is given. `signal` ends when the view is left. */
export interface Context {
  session: Session;
  isReadOnly: boolean;
  signal: AbortSignal;
}
