export type { Scope } from './rule.ts';
