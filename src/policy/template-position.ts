import type { JsonPath } from '../values/json.ts';

interface TemplateLine {
  readonly line: number;
  /** The column of its `-`, if it starts a list item. */
  readonly dash: number | undefined;
  readonly indent: number;
  readonly key: string | undefined;
  readonly text: string;
}

/**
 * Where a field of a rendered manifest is written in its Helm template. A template is not YAML, so this follows keys by
 * their indentation, and stops at the last one that the template spells out.
 */
export function findInTemplate(
  template: string,
  kind: string | undefined,
  path: JsonPath,
): { line: number; column: number; length: number; lineText: string } {
  const lines = template.split('\n').flatMap((text, index): TemplateLine[] => {
    const [, spaces = '', dash = '', key] = /^( *)(- +)?(?:["']?([\w./-]+)["']?:)?/.exec(text) ?? [];
    if (/^\s*(?:\{\{|#|$)/.test(text)) return [];
    return [
      { line: index + 1, dash: dash ? spaces.length : undefined, indent: spaces.length + dash.length, key, text },
    ];
  });
  let scope = documentOf(lines, kind);
  let found = scope[0];
  for (const step of path) {
    const [first] = scope;
    const starts = scope.filter((each) =>
      typeof step === 'number'
        ? each.dash !== undefined && each.dash === first?.dash
        : each.indent === first?.indent && each.key === step,
    );
    // A loop writes one item for many.
    const next = starts[typeof step === 'number' ? Math.min(step, starts.length - 1) : 0];
    if (!next) break;
    found = next;
    const rest = scope.slice(scope.indexOf(next) + 1);
    const end = rest.findIndex((each) =>
      typeof step === 'number' ? each.dash === next.dash : each.indent <= next.indent,
    );
    scope = [...(typeof step === 'number' ? [next] : []), ...rest.slice(0, end < 0 ? undefined : end)];
  }
  return {
    line: found?.line ?? 1,
    column: (found?.indent ?? 0) + 1,
    length: found?.key?.length ?? 1,
    lineText: found?.text.trimEnd() ?? '',
  };
}

function documentOf(lines: readonly TemplateLine[], kind: string | undefined): TemplateLine[] {
  const documents: TemplateLine[][] = [[]];
  for (const line of lines) {
    if (line.text.startsWith('---')) documents.push([]);
    else documents.at(-1)?.push(line);
  }
  const written = documents.filter((each) => each.length > 0);
  return written.find((each) => each.some(({ text }) => text.trimEnd() === `kind: ${kind}`)) ?? written[0] ?? [];
}
