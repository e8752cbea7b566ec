import { readFileSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import { HELM_SOURCE, type Source } from '../../offline/input/source.ts';
import type { TemplateFile } from '../../policy/document.ts';
import { isFile } from './read.ts';

/** Helm starts a template's name with that of its chart, which is often a folder here or under `charts`. */
function usualPlaces(name: string): string[] {
  return [name, join('charts', name), name.slice(name.indexOf('/') + 1)];
}

/**
 * Finds the templates that Helm's output names, so that findings can point at them. In a saved file, a template that is
 * not on this machine is less use than the file itself.
 */
export function withTemplates(source: Source, placesOf = usualPlaces): Source {
  if (!source.text.includes('# Source: ')) return source;
  const isSaved = !source.renderedBy && source.file !== '<stdin>';
  const templates = new Map<string, TemplateFile>();
  for (const [, name = ''] of source.text.matchAll(new RegExp(HELM_SOURCE, 'gm'))) {
    if (templates.has(name) || isAbsolute(name) || name.split('/').includes('..')) continue;
    const file = placesOf(name).find(isFile);
    if (file) templates.set(name, { file, text: readFileSync(file, 'utf8') });
    else if (!isSaved) templates.set(name, { file: name });
  }
  return { ...source, templates };
}
