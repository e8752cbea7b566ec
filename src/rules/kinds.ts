import { celKindCompilers } from './cel-kinds.ts';
import type { KindCompiler } from './kind-compiler.ts';

export const kindCompilers: readonly KindCompiler[] = [...celKindCompilers];
