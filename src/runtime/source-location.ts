import type { Discovery } from '../kube/discovery.ts';
import { REFUSED, type Diagnostic, type Document } from '../policy/document.ts';
import { type Json, type JsonPath, valueAt } from '../values/json.ts';
import { meter } from '../values/meter.ts';
import { isInParts, part, rethrowStop } from '../values/parts.ts';
import { ReadCollector } from './reads.ts';

/** Settings that are fixed when a set is compiled. */
export interface CompileSettings {
  /** Whether rules are built with the code that records a trace. */
  readonly trace: boolean;
  /** The registry of an image that names none. */
  readonly defaultRegistry: string;
  /** Whether `images` variables spell out the default registry. */
  readonly spellDefaultRegistry: boolean;
}

/** What every part of one document's compilation shares. */
export interface Compilation {
  readonly document: Document;
  readonly settings: CompileSettings;
  readonly diagnostics: Diagnostic[];
  /** The kinds that are served, where more are known than those that are built into Kubernetes. */
  readonly discovery?: Discovery | undefined;
  /** The variables that `--set` or a values file gives, which a rule may read without defining them. */
  readonly givenVariables?: readonly string[] | undefined;
}

/** The key of a pattern or a patch takes longer to compile than the item of a list of allowed values. */
const UNITS_PER_KEY = 120;
const UNITS_PER_ITEM = 40;
const GROUP_ITEMS = 40;

type Detail = Pick<Diagnostic, 'fix' | 'span' | 'onKey' | 'code'>;

/** A place in a document that is being compiled, where faults can be reported. */
export class SourceLocation {
  readonly compilation: Compilation;
  readonly path: JsonPath;
  /** What the rule that this place belongs to reads. */
  readonly reads: ReadCollector;

  constructor(compilation: Compilation, path: JsonPath = [], reads = new ReadCollector()) {
    this.compilation = compilation;
    this.path = path;
    this.reads = reads;
  }

  get settings(): CompileSettings {
    return this.compilation.settings;
  }

  at(...steps: JsonPath): SourceLocation {
    meter(this.path.length >> 1);
    // Compiled rules keep many of these paths, and `concat` leaves no spare room in them as a spread does.
    return new SourceLocation(this.compilation, this.path.concat(steps), this.reads);
  }

  /** The same place, as the start of a rule with reads of its own. It inherits those noted so far. */
  forRule(): SourceLocation {
    const location = new SourceLocation(this.compilation, this.path);
    location.reads.add(this.reads);
    return location;
  }

  /** Compiles what is at this place as one part (see `values/parts.ts`). A finished part reports its faults again. */
  part<T>(name: string, compile: () => T, stage = 'compile'): T {
    if (!isInParts()) return compile();
    const charged = (): T => {
      meter(unitsToCompile(valueAt(this.compilation.document.value, this.path)));
      return compile();
    };
    return this.stage(stage, charged, name);
  }

  /** Maps the items of the list at this place in groups, so that a restart passes over a finished group in one step. */
  mapInParts<T, R>(items: readonly T[], compile: (item: T, index: number) => R, stage = 'compile'): R[] {
    if (!isInParts()) return items.map(compile);
    return Array.from({ length: Math.ceil(items.length / GROUP_ITEMS) }, (_, group) => group * GROUP_ITEMS).flatMap(
      (first) =>
        this.stage(`${stage} from ${first}`, () =>
          items.slice(first, first + GROUP_ITEMS).map((item, at) => compile(item, first + at)),
        ),
    );
  }

  /** As `part`, for a stage of work that is not charged by the size of what is at this place. */
  stage<T>(stage: string, compile: () => T, name = 'the policy'): T {
    if (!isInParts()) return compile();
    const { document, diagnostics } = this.compilation;
    const before = diagnostics.length;
    const { compiled, found } = part(document, `${stage} ${this.path.join('/')}`, name, () => ({
      compiled: compile(),
      found: diagnostics.slice(before),
    }));
    diagnostics.length = before;
    for (const diagnostic of found) diagnostics.push(diagnostic);
    return compiled;
  }

  /** Makes the document invalid, and breaks the rule that this place belongs to. */
  error(message: string, detail?: Detail): void {
    this.#report('error', message, detail);
  }

  /** Makes the document invalid, but breaks no rule, so a policy that is already stored runs as written. */
  refuse(message: string, fix: string, span?: Diagnostic['span']): void {
    this.#report('error', message, { code: REFUSED, fix, span });
  }

  warn(message: string, detail?: Detail): void {
    this.#report('warning', message, detail);
  }

  #report(severity: Diagnostic['severity'], message: string, detail?: Detail): void {
    rethrowStop();
    const { document, diagnostics } = this.compilation;
    meter(diagnostics.length * 4);
    // An autogen variant repeats the faults of the rule that it came from.
    const place = this.path.join('/');
    if (diagnostics.some((known) => known.message === message && known.path.join('/') === place)) return;
    diagnostics.push({ severity, document, path: this.path, message, ...detail });
  }
}

function unitsToCompile(value: Json | undefined): number {
  if (typeof value === 'string') return value.includes('{{') ? value.length : 0;
  if (typeof value !== 'object' || value === null) return 0;
  const each = Array.isArray(value) ? UNITS_PER_ITEM : UNITS_PER_KEY;
  return Object.values(value).reduce<number>((units, item) => units + each + unitsToCompile(item), 0);
}
