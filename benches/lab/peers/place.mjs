import { homedir } from 'node:os';
import { join } from 'node:path';

/** Where `install-peers` puts them. */
export const peersDir = process.env.LAB_PEERS ?? join(homedir(), '.cache/lab-peers');
