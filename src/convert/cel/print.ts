import { choose, isTrue } from './logic.ts';
import { isObject, type Json } from '../../values/json.ts';
import {
  call,
  type Cel,
  checkSize,
  fieldName,
  isIdentifier,
  literal,
  type Local,
  reads,
  termsOf,
  type PolicyVariable,
} from './tree.ts';

const WIDTH = 100;
const TAKEN =
  'object oldObject request variables resource image http params namespaceObject type list map string int time json'.split(
    ' ',
  );
const ESCAPES: Readonly<Record<string, string>> = { '\\': '\\\\', "'": "\\'", '\n': '\\n', '\r': '\\r', '\t': '\\t' };

/** The precedence of each operator. A higher one binds more tightly. */
const LEVEL = { source: 0, '?:': 0, '||': 1, '&&': 2, relation: 3, sum: 4, product: 5, '!': 6, member: 7 };

type Names = ReadonlyMap<Local, string>;

/** Prints the expressions of one policy, and collects the variables that they use, each after those it depends on. */
export class CelPrinter {
  readonly variables: { name: string; expression: string }[] = [];
  readonly #inlines: (variable: PolicyVariable) => boolean;
  readonly #hoists: readonly string[];
  #isDeclaring = false;
  readonly #known = new Map<PolicyVariable, string>();
  readonly #retired = new Set<string>();

  /**
   * `inlines` chooses the variables that are spelt out instead, for places where they could not be read. `hoists` are
   * names that only a variable can read, and so are reached through one.
   */
  constructor(inlines: boolean | ((variable: PolicyVariable) => boolean) = false, hoists: readonly string[] = []) {
    this.#hoists = hoists;
    this.#inlines = typeof inlines === 'function' ? inlines : () => inlines;
  }

  print(cel: Cel): string {
    checkSize(cel);
    return this.#print(cel, 0, new Map(), 0);
  }

  /** Keeps later expressions from sharing these variables. Each is declared again, under a new name, if it is used. */
  retire(isStale: (variable: PolicyVariable) => boolean): void {
    for (const [variable, name] of this.#known) {
      if (!isStale(variable)) continue;
      this.#known.delete(variable);
      this.#retired.add(name);
    }
  }

  #print(given: Cel, least: number, names: Names, depth: number): string {
    const cel = given.op === 'variable' && this.#inlines(given) ? given.definition : spellOut(given);
    if (cel !== given) return this.#print(cel, least, names, depth);
    if (levelOf(cel) >= least) return this.#bare(cel, names, depth);
    return `(${indent(this.#bare(cel, names, depth + 1), ' ')})`;
  }

  #bare(cel: Cel, names: Names, depth: number): string {
    const print = (child: Cel, least = 0): string => this.#print(child, least, names, depth);
    const inner = (child: Cel): string => this.#print(child, 0, names, depth + 2);
    const fits = (text: string): boolean => !text.includes('\n') && depth + text.length <= WIDTH;
    const lines = (parts: readonly string[], between: string): string =>
      fits(parts.join(`${between} `)) ? parts.join(`${between} `) : parts.join(`${between}\n`);
    const enclose = (open: string, parts: readonly string[], close: string): string => {
      const flat = `${open}${parts.join(', ')}${close}`;
      return fits(flat) || parts.length === 0 ? flat : `${open}\n  ${indent(fill(parts, WIDTH - depth))}\n${close}`;
    };
    switch (cel.op) {
      case 'literal':
        return printScalar(cel.value);
      case 'name':
        if (this.#isDeclaring || !this.#hoists.includes(cel.text)) return cel.text;
        return `variables.${this.#declare({ op: 'variable', hint: `${cel.text} lookup`, definition: cel })}`;
      case 'source':
        return cel.parts.map((part) => (typeof part === 'string' ? part : print(part, LEVEL.member))).join('');
      case 'local':
        return names.get(cel) ?? cel.hint;
      case 'variable':
        return `variables.${this.#declare(cel)}`;
      case '&&':
      case '||':
        return lines(
          cel.operands.map((operand) => print(operand, LEVEL.relation)),
          ` ${cel.op}`,
        );
      case '!':
        return `!${print(cel.operand, LEVEL.member)}`;
      case 'binary':
        if (cel.operator === '+')
          return lines(
            termsOf(cel).map((term) => print(term, LEVEL.product)),
            ' +',
          );
        return `${print(cel.left, Math.max(levelOf(cel), LEVEL.sum))} ${cel.operator} ${print(cel.right, levelOf(cel) + 1)}`;
      case '?:': {
        const [test, yes, no] = [print(cel.test, 1), print(cel.yes, 1), print(cel.no)];
        const flat = `${test} ? ${yes} : ${no}`;
        return fits(flat) ? flat : `${test}\n  ? ${indent(yes, '    ')}\n  : ${indent(no, '    ')}`;
      }
      case 'select': {
        const [field, mark] = [fieldName(cel.key), cel.optional ? '?' : ''];
        return `${print(cel.target, LEVEL.member)}${field ? `.${mark}${field}` : `[${mark}${print(cel.key)}]`}`;
      }
      case 'call': {
        const head = `${cel.target ? `${print(cel.target, LEVEL.member)}.` : ''}${cel.name}(`;
        const args = cel.args.map(inner);
        return args.length === 1 ? `${head}${args.join('')})` : enclose(head, args, ')');
      }
      case 'macro': {
        if (isUntyped(cel.target)) untypedLocals.add(cel.local);
        const name = freeName(cel.local.hint, [...TAKEN, ...names.values()]);
        const head = `${print(cel.target, LEVEL.member)}.${cel.name}(${name},`;
        const body = this.#print(cel.body, 0, new Map([...names, [cel.local, name]]), depth + 2);
        return fits(`${head} ${body})`) ? `${head} ${body})` : `${head}\n  ${indent(body)})`;
      }
      case 'indexed': {
        if (isUntyped(cel.target)) untypedLocals.add(cel.local);
        const [index, item] = [cel.index, cel.local].map(({ hint }) =>
          freeName(hint, [...TAKEN, ...names.values()]),
        ) as [string, string];
        const bound = new Map([...names, [cel.index, index], [cel.local, item]]);
        const parts = [...(isTrue(cel.where) ? [] : [cel.where]), cel.body].map((part) =>
          this.#print(part, 0, bound, depth + 2),
        );
        return `${print(cel.target, LEVEL.member)}.${cel.givesMap ? 'transformMapEntry' : 'transformList'}(${index}, ${item},\n  ${indent(parts.join(',\n'))})`;
      }
      case 'when':
        return print(choose(cel.test, call('optional.of', cel.operand), call('optional.none')));
      case 'list':
        return enclose('[', alike(cel.operands).map(inner), ']');
      case 'map': {
        const values = cel.entries.map(([, value]) => value);
        const texts = (cel.type ? values : alike(values)).map(inner);
        return enclose(
          `${cel.type ?? ''}{`,
          cel.entries.map(
            ([key, value], at) =>
              `${value.op === 'when' ? '?' : ''}${cel.type && key.op === 'name' ? key.text : print(key)}: ${texts[at]}`,
          ),
          '}',
        );
      }
    }
  }

  #declare(variable: PolicyVariable): string {
    const known = this.#known.get(variable);
    if (known) return known;
    const wasDeclaring = this.#isDeclaring;
    this.#isDeclaring = true;
    const expression = this.print(variable.definition);
    this.#isDeclaring = wasDeclaring;
    const isOld = reads(variable, 'oldObject') && !reads(variable, 'object') && !/old|already/i.test(variable.hint);
    const hint = isOld ? `old ${variable.hint}` : variable.hint;
    let name = this.variables.find(
      (each) =>
        each.expression === expression && each.name.startsWith(freeName(hint, [])) && !this.#retired.has(each.name),
    )?.name;
    if (!name) {
      name = freeName(
        hint,
        this.variables.map((each) => each.name),
      );
      this.variables.push({ name, expression });
    }
    this.#known.set(variable, name);
    return name;
  }
}

function levelOf(cel: Cel): number {
  if (cel.op !== 'binary') return cel.op in LEVEL ? LEVEL[cel.op as keyof typeof LEVEL] : LEVEL.member;
  if (cel.operator === '*' || cel.operator === '/') return LEVEL.product;
  return cel.operator === '+' || cel.operator === '-' ? LEVEL.sum : LEVEL.relation;
}

function spellOut(cel: Cel): Cel {
  if (cel.op !== 'literal') return cel;
  if (Array.isArray(cel.value)) return { op: 'list', operands: cel.value.map(literal) };
  if (!isObject(cel.value)) return cel;
  return { op: 'map', entries: Object.entries(cel.value).map(([key, value]) => [literal(key), literal(value)]) };
}

/** Kubernetes and Kyverno want the members of a list or map to be of one type. */
function alike(members: readonly Cel[]): readonly Cel[] {
  const types = new Set(members.map(evidentType));
  if (members.length < 2 || (types.size === 1 && !types.has(undefined))) return members;
  return members.map(untyped);
}

function untyped(member: Cel): Cel {
  if (member.op === 'when') return { ...member, operand: untyped(member.operand) };
  return isUntyped(member) ? member : call('dyn', member);
}

function evidentType(given: Cel): string | undefined {
  const cel = spellOut(given);
  if (cel.op === 'when') return evidentType(cel.operand);
  if (isUntyped(cel)) return 'dyn';
  if (cel.op === 'literal')
    return typeof cel.value === 'number' ? `number ${Number.isInteger(cel.value)}` : typeof cel.value;
  if (cel.op === 'call') return ['string', 'dyn', 'double'].includes(cel.name) ? cel.name : undefined;
  if (cel.op === 'map' && cel.type) return cel.type;
  if (cel.op !== 'map' && cel.op !== 'list') return undefined;
  const [first] = alike(cel.op === 'map' ? cel.entries.map(([, value]) => value) : cel.operands);
  const inner = first && evidentType(first);
  return inner && `${cel.op} of ${inner}`;
}

const untypedLocals = new WeakSet<Cel>();

/** `object` has no declared type, and so nor has anything that is selected from it or from one of its lists. */
function isUntyped(cel: Cel): boolean {
  if (cel.op === 'name') return cel.text === 'object';
  if (cel.op === 'call')
    return cel.name === 'dyn' || (cel.name === 'orValue' && isUntyped(cel.target ?? literal(null)));
  return cel.op === 'select' ? isUntyped(cel.target) : untypedLocals.has(cel);
}

function printScalar(value: Json): string {
  if (typeof value !== 'string') return String(value);
  const escape = (mark: string): string => ESCAPES[mark] ?? `\\u${mark.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return `'${value.replaceAll(/[\\'\p{Cc}]/gu, escape)}'`;
}

function freeName(hint: string, taken: readonly string[]): string {
  const camel = hint.replaceAll(/\W+(\w?)/g, (_, next: string) => next.toUpperCase());
  const base = isIdentifier(camel) ? camel : 'item';
  let name = base;
  for (let count = 2; taken.includes(name); count++) name = `${base}${count}`;
  return name;
}

/** Short items share lines, and long ones get one each. */
function fill(parts: readonly string[], width: number): string {
  if (parts.some((part) => part.length > 40 || part.includes(': '))) return parts.join(',\n');
  const rows: string[] = [];
  for (const part of parts) {
    const last = rows.at(-1);
    if (last !== undefined && last.length + part.length + 4 <= width) rows.splice(-1, 1, `${last}, ${part}`);
    else rows.push(part);
  }
  return rows.join(',\n');
}

function indent(text: string, by = '  '): string {
  return text.replaceAll('\n', `\n${by}`);
}
