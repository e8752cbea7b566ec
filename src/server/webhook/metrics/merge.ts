/** The scrapes of several workers as one, in which each series has a `worker` label and each family stands once. */
export function mergeScrapes(texts: readonly string[]): string {
  const families = new Map<string, Set<string>>();
  for (const [worker, text] of texts.entries()) {
    let family = new Set<string>();
    for (const line of text.split('\n')) {
      const name = /^# HELP (\S+)/.exec(line)?.[1];
      if (name) families.set(name, (family = families.get(name) ?? new Set()));
      if (line) family.add(line.startsWith('#') ? line : labelled(line, worker));
    }
  }
  return [...families.values()].map((lines) => `${[...lines].join('\n')}\n`).join('');
}

function labelled(series: string, worker: number): string {
  return series.replace(/^([\w:]+)(?: |\{(?:\} )?)/, (start, name: string) =>
    start.endsWith('{') ? `${name}{worker="${worker}",` : `${name}{worker="${worker}"} `,
  );
}
