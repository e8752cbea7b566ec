// Rewrites a kustomization's patches for the new policies, and keeps the rest of its text.
import { dirname, join, relative } from 'node:path';
import { isNode, isSeq, parseDocument, Scalar } from 'yaml';
import type { Resource } from '../../../kube/resource.ts';
import { groupBy } from '../../../values/group-by.ts';
import { deepEqual, isObject, type Json, type JsonObject, type JsonPath, own } from '../../../values/json.ts';
import { formatPointer } from '../../../values/json/pointer.ts';
import type { PolicyRepository } from '../repository.ts';
import { commentsIn } from '../yaml/comments.ts';
import { formatValue, printLike, withLineEndsOf } from '../yaml/format.ts';
import type { OverlayChange, KustomizeOverlay } from './overlays.ts';
import type { Kustomization, PatchEntry } from './read.ts';

const MAX_INLINE_LINES = 12;

/** Returns the entries that it removed. */
export function rewriteKustomization(
  kustomization: Kustomization,
  overlay: KustomizeOverlay,
  repository: PolicyRepository,
  seesAll: boolean,
): PatchEntry[] {
  const { file } = kustomization;
  const { text } = repository.source(file);
  const folder = dirname(file);
  // A patch for a whole kind may also be meant for policies that come from a remote base or a chart.
  const isDead = ([entry, isNeeded]: [PatchEntry, boolean]): boolean =>
    !isNeeded && (seesAll || !entry.target || /^[\w.-]+$/.test(String(entry.target['name'] ?? '*')));
  const removed = [...overlay.replaced].filter(isDead).map(([entry]) => entry);
  if (removed.length + overlay.changes.length === 0) return [];

  const document = parseDocument(text);
  const isAbout = (path: JsonPath): boolean =>
    removed.some(({ field, index }) => path[0] === field && path[1] === index);
  const comments = [
    ...commentsIn(text).filter(({ path }) => isAbout(path)),
    ...removed.flatMap((entry) => commentsIn(entry.text)),
  ];
  for (const { field, index } of removed.toSorted((left, right) => right.index - left.index)) {
    const list = document.get(field, true);
    if (!isSeq(list)) continue;
    list.items.splice(index, 1);
    if (index === 0) list.commentBefore = undefined;
  }
  const append = (field: string, item: unknown): void => {
    if (!isSeq(document.get(field, true))) document.set(field, document.createNode([]));
    const list = document.get(field, true);
    if (isSeq(list)) list.add(item);
  };
  const keep = (name: string, content: string): string => {
    const path = repository.freePath(dirname(join(folder, name)), `${name.split('/').at(-1)}.yaml`);
    repository.change(path, content);
    return relative(folder, path);
  };

  for (const { before, after } of overlay.changes)
    if (after && !before) append('resources', keep(after.metadata?.name ?? '', formatValue(after as Json, text)));
  for (const [at, { target, patch }] of patchesOf(overlay).entries()) {
    const body = formatValue(patch, text);
    const inline = Object.assign(new Scalar(body.trimEnd()), { type: Scalar.BLOCK_LITERAL });
    const isLong = body.split('\n').length > MAX_INLINE_LINES;
    const name = String(target['name'] ?? target['kind']).toLowerCase();
    const node = document.createNode({
      target,
      ...(isLong ? { path: keep(`patches/${name}`, body) } : { patch: inline }),
    });
    if (at === 0 && isNode(node)) node.commentBefore = comments.map((comment) => comment.text).join('\n') || undefined;
    append('patches', node);
  }
  for (const { field } of removed) {
    const list = document.get(field, true);
    if (isSeq(list) && list.items.length === 0) document.delete(field);
  }
  repository.change(file, withLineEndsOf(text, printLike(document, text)));
  return removed;
}

/** One patch serves a whole kind if it is the same for every resource of that kind. */
function patchesOf({ changes, resources }: KustomizeOverlay): { target: JsonObject; patch: Json }[] {
  const patches = changes.flatMap((change) =>
    change.before ? [{ resource: change.before, patch: patchOf(change) }] : [],
  );
  return [...groupBy(patches, ({ resource }) => resource.kind ?? '')].flatMap(
    ([kind, all]): { target: JsonObject; patch: Json }[] => {
      const [first] = all;
      const isForAll = all.length > 1 && all.length === resources.filter((each) => each.kind === kind).length;
      if (first && isForAll && all.every(({ patch }) => deepEqual(patch, first.patch)))
        return [{ target: { kind }, patch: first.patch }];
      return all.map(({ resource: { metadata }, patch }) => ({
        target: { kind, name: metadata?.name ?? '', ...(metadata?.namespace && { namespace: metadata.namespace }) },
        patch,
      }));
    },
  );
}

function patchOf({ before = {}, after }: OverlayChange): Json {
  const { apiVersion = '', kind = '', metadata } = before satisfies Resource;
  if (!after) return { $patch: 'delete', apiVersion, kind, metadata: { name: metadata?.name ?? '' } };
  return operationsBetween(before as Json, after as Json, []);
}

/** Lists are replaced whole, so that the patch does not depend on the places of their items. */
function operationsBetween(before: Json | undefined, after: Json | undefined, steps: string[]): JsonObject[] {
  const path = formatPointer(steps);
  if (deepEqual(before, after)) return [];
  if (after === undefined) return [{ op: 'remove', path }];
  if (!isObject(before) || !isObject(after))
    return [{ op: before === undefined ? 'add' : 'replace', path, value: after }];
  const keys = new Set([...Object.keys(before), ...Object.keys(after)]);
  return [...keys].flatMap((key) => operationsBetween(own(before, key), own(after, key), [...steps, key]));
}
