import { childrenOf, type Expression } from '../../cel/syntax/ast.ts';
import { parseIfValid } from '../../cel/syntax/parser.ts';
import { EvaluationError } from '../../values/errors.ts';
import type { Json } from '../../values/json.ts';
import { toPatchOperations } from '../../values/json/patch.ts';
import { parseYaml } from '../../values/yaml.ts';
import { constantOf } from '../cel-shapes.ts';
import type { FindingPlace } from '../findings.ts';
import type { CelExpression, Fragment } from './outline.ts';
import { splitTemplate } from './templates.ts';

/** An operation of a JSON Patch, as far as it is known before it runs. */
export interface WrittenOperation {
  readonly op: string;
  readonly pointer: string;
  readonly value: Json | undefined;
  /** Where the pointer is written, or -1 if it is spelt with escapes. */
  readonly offset: number;
  readonly place: FindingPlace;
}

/** Gives no operations if the text cannot be read, which the compiler reports. */
export function classicOperations({ value, path }: Fragment): WrittenOperation[] {
  const text = splitTemplate(String(value)).blanked;
  try {
    let from = 0;
    return toPatchOperations(parseYaml(text)).map((operation) => {
      const offset = text.indexOf(operation.path, from);
      from = Math.max(offset + 1, from);
      const place = offset < 0 ? { path } : { path, span: { start: offset, end: offset + operation.path.length } };
      return {
        op: operation.op,
        pointer: operation.path,
        value: 'value' in operation ? operation.value : undefined,
        offset,
        place,
      };
    });
  } catch (error) {
    if (error instanceof EvaluationError) return [];
    throw error;
  }
}

/** Lists the operations that a CEL expression gives whatever the resource is. */
export function celOperations({ text, path }: CelExpression): WrittenOperation[] {
  const visit = (node: Expression | undefined): WrittenOperation[] => {
    if (node?.kind === 'list' || (node?.kind === 'call' && node.name === '_+_')) return childrenOf(node).flatMap(visit);
    if (node?.kind !== 'struct' || node.name !== 'JSONPatch') return [];
    const [op, pointer, value] = ['op', 'path', 'value'].map((name) =>
      constantOf(node.fields.find((field) => field.name === name)?.value),
    );
    if (typeof op !== 'string' || typeof pointer !== 'string') return [];
    return [{ op, pointer, value, offset: -1, place: { path, span: { start: node.start, end: node.end } } }];
  };
  return visit(parseIfValid(text));
}
