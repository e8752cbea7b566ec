import type { Discovery } from '../../kube/discovery.ts';
import type { Resource } from '../../kube/resource.ts';
import type { Document, DocumentOrigin } from '../../policy/document.ts';
import type { Request } from '../../runtime/request.ts';
import { splitYamlDocuments } from '../../values/yaml.ts';
import { InputError } from './input-error.ts';
import { parseDocument, type Source } from './source.ts';
import { asSubmitted } from './submitted.ts';

/** What is judged: a resource, or a payload, whose `resource` is empty. */
export interface Subject {
  readonly resource: Resource;
  /** What an UPDATE replaces. */
  readonly oldResource?: Resource | null | undefined;
  readonly payload?: Request['payload'];
  /** The rules that a cluster's settings let see it, where those are not all. */
  readonly only?: Request['only'];
  readonly origin?: DocumentOrigin | undefined;
}

/** `namespace` is that of a manifest that names none. */
export function resourceSubject({ value, origin }: Document, discovery: Discovery, namespace?: string): Subject {
  return { resource: asSubmitted(value, discovery, namespace), origin };
}

export function payloadSubjects(source: Source, mode: NonNullable<Request['payload']>['mode']): Subject[] {
  const { file, text } = source;
  const subjects = splitYamlDocuments(text)
    .map((span, index) => ({
      resource: {},
      payload: { mode, value: parseDocument(source, span) },
      origin: { file, text, index },
    }))
    .filter(({ payload }) => payload.value !== null);
  if (subjects.length === 0) throw new InputError(`${file}: error: the file holds no payload`);
  return subjects;
}

/** `namespace/Kind/name`, as Kyverno prints it. */
export function subjectLabel({ resource: { kind, metadata }, payload }: Subject): string {
  if (payload) return `${payload.mode} payload`;
  return `${metadata?.namespace ?? ''}/${kind}/${metadata?.name ?? metadata?.generateName ?? ''}`;
}

/** `apiVersion/Kind/namespace/name`, as in the rows of a test. */
export function rowLabel({ apiVersion, kind, metadata }: Resource): string {
  return `${apiVersion}/${kind}/${metadata?.namespace ?? ''}/${metadata?.name ?? ''}`;
}
