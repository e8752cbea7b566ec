import { EvaluationError } from '../errors.ts';
import { deepEqual, isObject, own, setOwn, type Json, type JsonObject } from '../json.ts';
import { LimitError } from '../limit-error.ts';
import { meter } from '../meter.ts';
import { parsePointer } from './pointer.ts';
import { MAX_VALUE_DEPTH, VALUE_TOO_DEEP } from './size.ts';
import { copyMap } from './wide-maps.ts';

/** RFC 6902. */
export type PatchOperation =
  | { op: 'add' | 'replace' | 'test'; path: string; value: Json }
  | { op: 'remove'; path: string }
  | { op: 'move' | 'copy'; path: string; from: string };

/** Departures from RFC 6902. Kyverno's classic policies use the first three. */
export interface PatchOptions {
  /** `-1` is the last item, and on `add` the place after it. */
  readonly negativeIndices?: boolean;
  /** `add` creates missing parents: a list before an index or `-`, otherwise a map. */
  readonly createParents?: boolean;
  /** To remove what is not there changes nothing. */
  readonly tolerateMissingOnRemove?: boolean;
  /** `replace` sets a key that its map lacks, as in the API server. */
  readonly replaceMissingKey?: boolean;
  /** Copies that earlier patches have made, which may be changed in place. This patch adds its own. */
  readonly drafts?: Set<Json>;
  /** Is shown each operation, with the value that it is about to change. */
  readonly observe?: ((root: Json, operation: PatchOperation) => void) | undefined;
}

/** A `test` operation did not hold. */
export class PatchTestFailure extends EvaluationError {}

const MAX_PATH_STEPS = 1000;
/** A created list is filled with nulls up to the index in the path. */
const MAX_PADDING = 1000;
/** A copy shares its source, so a few dozen could otherwise describe more values than can be written out. */
const MAX_COPIED_VALUES = 1_000_000;

const OPERATION_NAMES: readonly unknown[] = ['add', 'remove', 'replace', 'move', 'copy', 'test'];

type Container = JsonObject | Json[];

/** Gives the changed container, or undefined if the key is not there. */
type Edit = (container: Container, key: string) => Container | undefined;

/** Checks the shape of a patch that a user wrote. */
export function toPatchOperations(value: Json): PatchOperation[] {
  if (!Array.isArray(value)) throw new EvaluationError('a JSON Patch must be a list of operations');
  value.forEach((item, at) => {
    const fault = operationFault(item);
    if (fault) throw new EvaluationError(`invalid operation ${at}: ${fault}`);
  });
  return value as PatchOperation[];
}

function operationFault(item: Json): string | undefined {
  if (!isObject(item)) return 'it must be a map';
  const { op } = item;
  if (!OPERATION_NAMES.includes(op)) return `op must be one of ${OPERATION_NAMES.join(', ')}`;
  if (typeof item.path !== 'string') return 'missing path field';
  if ((op === 'move' || op === 'copy') && typeof item.from !== 'string') return 'missing from field';
  if ((op === 'add' || op === 'replace') && item.value === undefined) return 'missing value field';
  return undefined;
}

/** Copies only the containers on each path. Throws `EvaluationError` for an operation that does not apply. */
export function applyPatch(value: Json, operations: readonly PatchOperation[], options: PatchOptions = {}): Json {
  const patcher = new Patcher(options);
  return operations.reduce((root, operation) => patcher.apply(root, operation), value);
}

class Patcher {
  readonly #options: PatchOptions;
  /** Containers that this patch has made and that stand in one place only, so that it need not copy them again. */
  readonly #drafts: Set<Json>;
  #copied = 0;

  constructor(options: PatchOptions) {
    this.#options = options;
    this.#drafts = options.drafts ?? new Set();
  }

  apply(root: Json, operation: PatchOperation): Json {
    const { op, path } = operation;
    const steps = stepsOf(path);
    meter(20);
    this.#options.observe?.(root, operation);
    switch (op) {
      case 'add':
        return found(this.#add(root, steps, operation.value, this.#options.createParents), op, path);
      case 'remove':
        return this.#remove(root, steps) ?? (this.#options.tolerateMissingOnRemove ? root : found(undefined, op, path));
      case 'replace':
        return found(this.#replace(root, steps, operation.value), op, path);
      case 'test':
        // As in the API server, a missing last key equals null, which is how a patch tests for absence.
        if (this.#get(root, steps.slice(0, -1)) !== undefined) {
          if (deepEqual(this.#get(root, steps) ?? null, operation.value ?? null)) return root;
        }
        throw new PatchTestFailure(`testing value ${path} failed: test failed`);
      case 'copy': {
        const value = found(this.#get(root, stepsOf(operation.from)), op, operation.from);
        this.#countCopied(value, steps.length);
        this.#drafts.clear();
        return found(this.#add(root, steps, value), op, path);
      }
      case 'move': {
        const from = stepsOf(operation.from);
        const value = found(this.#get(root, from), op, operation.from);
        if (path.startsWith(`${operation.from}/`))
          throw new EvaluationError(`cannot move ${operation.from} into itself`);
        if (steps.length > from.length) this.#countCopied(value, steps.length);
        return found(this.#add(this.#remove(root, from) ?? root, steps, value), op, path);
      }
      default:
        throw new EvaluationError(`unexpected patch operation: ${String(op)}`);
    }
  }

  #add(root: Json, steps: string[], value: Json, createParents = false): Json | undefined {
    if (steps.length === 0) return value;
    return this.#edit(root, steps, 0, createParents, (container, key) => {
      if (!Array.isArray(container)) return this.#withKey(container, key, value);
      const index = key === '-' ? container.length : this.#index(key, container.length + 1);
      return index === undefined ? undefined : this.#spliced(container, index, 0, value);
    });
  }

  #replace(root: Json, steps: string[], value: Json): Json | undefined {
    if (steps.length === 0) return value;
    return this.#edit(root, steps, 0, false, (container, key) =>
      this.#child(container, key) !== undefined || (this.#options.replaceMissingKey && isObject(container))
        ? this.#set(container, key, value)
        : undefined,
    );
  }

  #remove(root: Json, steps: string[]): Json | undefined {
    if (steps.length === 0) return undefined;
    return this.#edit(root, steps, 0, false, (container, key) => {
      if (this.#child(container, key) === undefined) return undefined;
      if (Array.isArray(container)) return this.#spliced(container, Number(key), 1);
      const draft = this.#draftOf(container);
      delete draft[key];
      return draft;
    });
  }

  #edit(node: Json | undefined, steps: string[], at: number, create: boolean, edit: Edit): Container | undefined {
    if (typeof node !== 'object' || node === null) return undefined;
    const key = steps[at] ?? '';
    const next = steps[at + 1];
    if (next === undefined) return edit(node, key);
    const child = this.#child(node, key) ?? (create ? emptyParentOf(next) : undefined);
    const edited = this.#edit(child, steps, at + 1, create, edit);
    return edited && this.#set(node, key, edited);
  }

  #set(container: Container, key: string, value: Json): Container | undefined {
    if (!Array.isArray(container)) return this.#withKey(container, key, value);
    const index = this.#index(key, container.length);
    if (index !== undefined) return this.#spliced(container, index, 1, value);
    if (key === '-' || (key === '-1' && this.#options.negativeIndices)) return [...container, value];
    return /^\d+$/.test(key) ? [...container, ...padding(Number(key) - container.length), value] : undefined;
  }

  #withKey(object: JsonObject, key: string, value: Json): JsonObject {
    const draft = this.#draftOf(object);
    setOwn(draft, key, value);
    return draft;
  }

  #spliced(list: Json[], index: number, removed: number, ...added: Json[]): Json[] {
    const draft = this.#drafts.has(list) ? list : [...list];
    this.#drafts.add(draft);
    draft.splice(index, removed, ...added);
    return draft;
  }

  #draftOf(object: JsonObject): JsonObject {
    if (this.#drafts.has(object)) return object;
    const draft = copyMap(object);
    this.#drafts.add(draft);
    return draft;
  }

  #get(root: Json, steps: string[]): Json | undefined {
    return steps.reduce<Json | undefined>((node, key) => this.#child(node, key), root);
  }

  #child(node: Json | undefined, key: string): Json | undefined {
    if (Array.isArray(node)) return node[this.#index(key, node.length) ?? node.length];
    return isObject(node) ? own(node, key) : undefined;
  }

  #index(key: string, length: number): number | undefined {
    if (!isInteger(key)) return undefined;
    const index = Number(key) < 0 && this.#options.negativeIndices ? Number(key) + length : Number(key);
    return index >= 0 && index < length ? index : undefined;
  }

  /** A value that is put within itself doubles its depth each time. */
  #countCopied(value: Json, depth: number): void {
    if (depth > MAX_VALUE_DEPTH) throw new LimitError(VALUE_TOO_DEEP);
    meter(2);
    if (++this.#copied > MAX_COPIED_VALUES) {
      throw new EvaluationError(`the patch copies more than the limit of ${MAX_COPIED_VALUES} values`);
    }
    if (typeof value === 'object' && value !== null)
      for (const item of Object.values(value)) this.#countCopied(item, depth + 1);
  }
}

function stepsOf(pointer: string): string[] {
  if (pointer !== '' && !pointer.startsWith('/')) throw new EvaluationError(`path "${pointer}" must start with "/"`);
  const steps = parsePointer(pointer);
  if (steps.length > MAX_PATH_STEPS)
    throw new EvaluationError(`a path has more than the limit of ${MAX_PATH_STEPS} steps`);
  return steps;
}

function found(value: Json | undefined, op: string, path: string): Json {
  if (value !== undefined) return value;
  throw new EvaluationError(`${op} operation does not apply: doc is missing path: ${path}: missing value`);
}

function isInteger(key: string): boolean {
  return /^-?\d+$/.test(key);
}

function emptyParentOf(key: string): Container {
  if (key === '-') return [];
  return isInteger(key) ? padding(Math.max(Number(key), 0)) : {};
}

function padding(length: number): Json[] {
  if (length > MAX_PADDING)
    throw new EvaluationError(`an index is past the end by more than the limit of ${MAX_PADDING}`);
  return Array.from({ length }, () => null);
}
