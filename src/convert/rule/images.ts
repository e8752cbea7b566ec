import { binary, choose, isTrue, not, TRUE } from '../cel/logic.ts';
import { type Cel, concat, literal, method, select } from '../cel/tree.ts';
import { refuse } from '../refusal.ts';
import { collect, itemAt, itemsOf, project, some, where } from '../value/sequence.ts';
import { computed, field, STRING, type TranslatedValue } from '../value/value.ts';
import type { Environment } from './environment.ts';
import { podOf } from './request.ts';

const SAMPLES = [
  'nginx',
  'ghcr.io/org/app:1.2',
  'localhost:5000/app',
  'org/app:latest',
  `quay.io/a/b:1@sha256:${'0'.repeat(64)}`,
];
const REGISTRY = '^([^/]*[.:][^/]*|localhost)/';

const find = (text: Cel, pattern: string): Cel => method(text, 'find', literal(pattern));
const before = (text: Cel, mark: string): Cel => select(method(text, 'split', literal(mark)), literal(0));

/**
 * Gives an image reference with the default registry spelt out, which is the form that classic patterns are matched
 * with.
 */
export function withRegistry(text: Cel): Cel {
  return choose(method(text, 'matches', literal(REGISTRY)), text, concat([literal('docker.io/'), text]));
}

/**
 * Gives the parts of an image reference. They are cut out by hand, since `image()` spells Docker Hub in another way.
 */
export function describeImage(image: TranslatedValue): TranslatedValue {
  image.shapes?.forEach((shape) => shape.add(SAMPLES));
  const text = image.get;
  const hasRegistry = method(text, 'matches', literal(REGISTRY));
  const hasDigest = method(text, 'contains', literal('@'));
  const named = before(text, '@');
  const hasTag = method(named, 'matches', literal(':[^/]*$'));
  const registry = choose(hasRegistry, before(text, '/'), literal('docker.io'));
  const path = before(
    choose(hasRegistry, select(method(text, 'split', literal('/'), literal(2)), literal(1)), text),
    '@',
  );
  const tag = choose(hasTag, find(named, '[^:]*$'), choose(hasDigest, literal(''), literal('latest')));
  const digest = find(text, '[^@]*$');
  const repository = [registry, literal('/'), before(path, ':')];
  const parts: Record<string, readonly [Cel, Cel]> = {
    registry: [registry, TRUE],
    path: [before(path, ':'), TRUE],
    name: [before(find(named, '[^/]*$'), ':'), TRUE],
    tag: [tag, choose(hasTag, TRUE, not(hasDigest))],
    digest: [digest, hasDigest],
    reference: [
      concat([...repository, choose(hasDigest, concat([literal('@'), digest]), concat([literal(':'), tag]))]),
      TRUE,
    ],
    referenceWithTag: [concat([...repository, literal(':'), tag]), TRUE],
  };
  const fields = (key: string): TranslatedValue => {
    const [get, present] = (Object.hasOwn(parts, key) && parts[key]) || refuse(`the field ${key} of an image`);
    return { ...computed(get, STRING), present, isRestricted: true };
  };
  return { ...image, optional: undefined, schema: { type: 'object' }, fields, isVirtual: true };
}

/** Gives the `images` variable of a Pod or its controller. */
export function imagesOf(env: Environment): TranslatedValue {
  const group = (key: string): TranslatedValue => {
    const list = field(field(podOf(env, 'judged'), 'spec'), key);
    const entry = (name: TranslatedValue): TranslatedValue => {
      const all = itemsOf(list);
      const matching = where(all, binary(field(all.item, 'name').get, '==', name.get));
      // Within a loop over these containers, the one of that name is the loop's own.
      const own =
        name.get.op === 'select' &&
        name.hint === 'name' &&
        name.get.target.op === 'local' &&
        name.get.target.hint === 'container';
      const container =
        own && name.get.op === 'select' ? { ...all.item, get: name.get.target } : itemAt(collect(matching), 0);
      const image = describeImage(field(container, 'image'));
      return own || isTrue(image.present) ? image : { ...image, present: some(matching, () => TRUE) };
    };
    const values = (): TranslatedValue =>
      collect(
        project(itemsOf(list), (item) => describeImage(field(item, 'image'))),
        list.present,
      );
    return {
      ...list,
      optional: undefined,
      schema: { type: 'object' },
      isVirtual: true,
      entry,
      values,
      fields: (name) => entry(computed(literal(name), STRING)),
    };
  };
  return {
    ...computed(literal({}), { type: 'object' }),
    get: { op: 'name', text: 'images' },
    isVirtual: true,
    fields: group,
  };
}
