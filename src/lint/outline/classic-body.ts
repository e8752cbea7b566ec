import { parseApiVersion } from '../../kube/resource.ts';
import type {
  ClassicRule,
  ContextEntry,
  Generate,
  Mutate,
  MutateForeach,
  Validate,
  ValidateForeach,
} from '../../policy/types.ts';
import type { Json, JsonObject, JsonPath } from '../../values/json.ts';
import { partsOf } from '../../values/json/walk.ts';
import type { Catalog } from '../catalog.ts';
import { queryShapes } from '../jmespath-shapes.ts';
import { ANY, canBe, itemsOf, union, type Shapes } from '../shapes.ts';
import { apiCallShapes, configMapShapes, rootOf, type Variables } from './classic-variables.ts';
import { mention, shapesOfMentions, type Fragment, type Mention, type OutlinedQuery } from './outline.ts';
import { isComputed, splitTemplate } from './templates.ts';

/** A place in a rule, with the variables and schemas that apply there. */
export interface VariableScope {
  readonly path: JsonPath;
  readonly variables: Variables;
  /** This is what a pattern or patch at this place describes. */
  readonly subject: Shapes;
  readonly depth: number;
}

type Loop = Pick<ValidateForeach, 'list' | 'context' | 'preconditions'>;

export function at(scope: VariableScope, ...steps: JsonPath): VariableScope {
  return { ...scope, path: [...scope.path, ...steps] };
}

/** Gathers the queries and fragments of a classic rule, each with the variables that it can see. */
export class ClassicBody {
  readonly fragments: Fragment[] = [];
  readonly queries: OutlinedQuery[] = [];
  readonly mentions: Mention[] = [];
  readonly #catalog: Catalog;

  constructor(catalog: Catalog) {
    this.#catalog = catalog;
  }

  rule(rule: ClassicRule, start: VariableScope): void {
    const scope = this.context(rule.context, start);
    this.templates(rule, ['preconditions', 'reportProperties'], scope);
    if (rule.validate) this.#validate(rule.validate, at(scope, 'validate'));
    if (rule.mutate) this.#mutate(rule.mutate, at(scope, 'mutate'));
    if (rule.generate) this.#generate(rule.generate, at(scope, 'generate'));
  }

  context(entries: readonly ContextEntry[] = [], start: VariableScope): VariableScope {
    // Entries load on use, so one may name a later one. `a.b` defines a part of `a`.
    const names = entries.map(({ name }) => name.split('.')[0] ?? '');
    let variables: Variables = { ...Object.fromEntries(names.map((name) => [name, ANY])), ...start.variables };
    for (const [index, entry] of entries.entries()) {
      const scope = { ...at(start, 'context', index), variables };
      this.templates(entry, Object.keys(entry), scope);
      const shapes = this.#entry(entry, scope);
      variables = { ...variables, [names[index] ?? '']: names[index] === entry.name ? shapes : ANY };
    }
    return { ...start, variables };
  }

  /** Notes every `{{ }}` in these fields. */
  templates(holder: JsonObject, fields: readonly string[], { path, variables }: VariableScope): void {
    const root = rootOf(variables);
    const note = (text: string, where: JsonPath, onKey: boolean): void => {
      for (const query of splitTemplate(text).queries)
        this.queries.push({ ...query, path: where, onKey, root, embedded: true });
    };
    for (const { value, path: where } of fields.flatMap((field) => partsOf(holder[field], [...path, field]))) {
      note(String(where.at(-1)), where, true);
      if (typeof value === 'string') note(value, where, false);
    }
  }

  #entry({ variable, apiCall, configMap }: ContextEntry, scope: VariableScope): Shapes {
    if (configMap) return configMapShapes();
    const source = variable ?? apiCall;
    let shapes = ANY;
    if (apiCall?.urlPath && apiCall.method !== 'POST') shapes = apiCallShapes(this.#catalog, apiCall.urlPath);
    if (source?.jmesPath) {
      const root = variable && variable.value === undefined ? rootOf(scope.variables) : shapes;
      shapes = this.#query(source.jmesPath, [...scope.path, variable ? 'variable' : 'apiCall', 'jmesPath'], root);
    }
    return source?.default === undefined ? shapes : union(shapes, ANY);
  }

  #query(source: string, path: JsonPath, root: Shapes): Shapes {
    const query = { path, onKey: false, embedded: false, offset: 0, text: splitTemplate(source).blanked, root };
    this.queries.push(query);
    return queryShapes(query);
  }

  #enter(loop: Loop, outer: VariableScope): VariableScope {
    this.templates(loop, ['list'], outer);
    const list = this.#query(loop.list ?? '', [...outer.path, 'list'], rootOf(outer.variables));
    // A value that is not a list is looped over as a list of one.
    const element = union(
      itemsOf(list),
      list.filter(({ type }) => type !== 'array'),
    );
    const index: Shapes = [{ type: 'integer' }];
    const { depth } = outer;
    const named = { element, elementIndex: index, [`element${depth}`]: element, [`elementIndex${depth}`]: index };
    const scope = this.context(loop.context, {
      ...outer,
      depth: depth + 1,
      variables: { ...outer.variables, ...named },
    });
    this.templates(loop, ['preconditions'], scope);
    return scope;
  }

  #fragment(use: Fragment['use'], value: Json | undefined, { path, subject, depth }: VariableScope): void {
    if (value !== undefined) this.fragments.push({ use, path, value, shapes: subject, looped: depth > 0 });
  }

  #validate(validate: Validate, scope: VariableScope): void {
    // A failure inside a loop fills in the message there, so it may use the variables of any of them.
    const variables = { ...scope.variables };
    for (const inner of this.#checks(validate, scope)) {
      for (const [name, shapes] of Object.entries(inner))
        variables[name] = union(Object.hasOwn(variables, name) ? (variables[name] ?? []) : [], shapes);
    }
    this.templates(validate, ['message'], { ...scope, variables });
  }

  #checks(checks: Validate | ValidateForeach, scope: VariableScope): Variables[] {
    this.templates(checks, ['pattern', 'anyPattern', 'deny'], scope);
    this.#fragment('pattern', checks.pattern, at(scope, 'pattern'));
    if (Array.isArray(checks.anyPattern)) {
      checks.anyPattern.forEach((pattern, index) => this.#fragment('pattern', pattern, at(scope, 'anyPattern', index)));
    }
    return (checks.foreach ?? []).flatMap((loop, index) => {
      const inner = this.#enter(loop, at(scope, 'foreach', index));
      const element = inner.variables.element ?? ANY;
      const onElement = loop.elementScope ?? canBe(element, 'object');
      return [inner.variables, ...this.#checks(loop, { ...inner, subject: onElement ? element : scope.subject })];
    });
  }

  #mutate(mutate: Mutate, start: VariableScope): void {
    if (!mutate.targets?.length) return this.#patches(mutate, start);
    let { variables } = start;
    const targets = mutate.targets.map((target, index) => {
      const place = at(start, 'targets', index);
      const shapes = this.#resource(target, place);
      this.templates(target, ['name', 'namespace', 'selector'], place);
      const scope = this.context(target.context, { ...place, variables: { ...start.variables, target: shapes } });
      this.templates(target, ['preconditions'], scope);
      variables = {
        ...variables,
        ...Object.fromEntries(Object.keys(scope.variables).map((name) => [name, ANY])),
        ...start.variables,
      };
      return shapes;
    });
    const subject = union(...targets);
    this.#patches(mutate, { ...start, subject, variables: { ...variables, target: subject } });
  }

  #patches(patches: Mutate | MutateForeach, scope: VariableScope): void {
    this.templates(patches, ['patchStrategicMerge', 'patchesJson6902'], scope);
    this.#fragment('merge', patches.patchStrategicMerge, at(scope, 'patchStrategicMerge'));
    this.#fragment('json-patch', patches.patchesJson6902, at(scope, 'patchesJson6902'));
    patches.foreach?.forEach((loop, index) => this.#patches(loop, this.#enter(loop, at(scope, 'foreach', index))));
  }

  #generate(generate: Generate, scope: VariableScope): void {
    this.templates(generate, ['apiVersion', 'kind', 'name', 'namespace', 'data', 'clone', 'cloneList'], scope);
    this.#fragment('data', generate.data, { ...at(scope, 'data'), subject: this.#resource(generate, scope) });
    generate.foreach?.forEach((loop, index) => this.#generate(loop, this.#enter(loop, at(scope, 'foreach', index))));
  }

  #resource({ apiVersion, kind }: { apiVersion?: string; kind?: string }, { path }: VariableScope): Shapes {
    if (!kind || isComputed(kind + apiVersion)) return [this.#catalog.anyResource];
    const [name = '', subresource = ''] = kind.split('/');
    const names = {
      ...(apiVersion ? parseApiVersion(apiVersion) : { group: '*', version: '*' }),
      kind: name,
      resource: '*',
      subresource,
    };
    const named = mention(this.#catalog, [...path, 'kind'], kind, names);
    this.mentions.push(named);
    return shapesOfMentions(this.#catalog, [named]);
  }
}
