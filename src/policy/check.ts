import { kindOf } from '../kube/resource.ts';
import { schemaFaults, type SchemaFault } from '../kube/schema-faults.ts';
import { didYouMean } from '../values/text/nearest.ts';
import type { Diagnostic, Document } from './document.ts';
import { findKindDefinition, KINDS } from './kinds.ts';

/** Checks a document against the schema of its kind. If there is no error, it has the type that types.ts gives it. */
export function checkDocument(document: Document): Diagnostic[] {
  const { apiVersion, kind, metadata } = document.value;
  const error = (path: string, message: string, fix?: string): Diagnostic[] => [
    { severity: 'error', code: 'schema', document, path: [path], message, fix },
  ];
  if (typeof kind !== 'string') return error('kind', 'kind must be a string');
  if (typeof apiVersion !== 'string') return error('apiVersion', 'apiVersion must be a string');

  const gvk = kindOf(document.value);
  const definition = findKindDefinition(gvk);
  if (!definition?.versions.includes(gvk.version)) {
    const served = definition ?? KINDS.find((candidate) => candidate.kind === kind);
    if (served)
      return error('apiVersion', `${kind} is not in ${apiVersion}`, `use ${served.group}/${served.versions[0]}`);
    return error(
      'kind',
      `unknown kind "${kind}"`,
      didYouMean(
        kind,
        KINDS.map((known) => known.kind),
      ),
    );
  }

  // The status is the engine's to write, so what an older one left there never makes a policy invalid.
  const faults = schemaFaults(definition.schema, { ...document.value, status: null });
  const diagnostics = faults.map((fault) => toDiagnostic(document, fault));
  if (!metadata?.name && !metadata?.generateName)
    diagnostics.push(...error('metadata', 'missing required field "name"'));
  return diagnostics;
}

function toDiagnostic(document: Document, fault: SchemaFault): Diagnostic {
  const { kind, path, message, fix } = fault;
  const onKey = kind === 'unknown-field' || kind === 'missing-field';
  return { severity: isTolerated(fault) ? 'warning' : 'error', code: 'schema', document, path, onKey, message, fix };
}

/** Kyverno ignores a stray key, and the case of an operator, in the fields that its CRDs leave unchecked. */
function isTolerated({ kind, path, unchecked }: SchemaFault): boolean {
  if (!unchecked) return false;
  if (kind === 'bad-value') return path.at(-1) === 'operator';
  // To ignore one of these would drop a whole requirement.
  const dropsRequirement = path.includes('attestor') || String(path.at(-2)).endsWith('conditions');
  return kind === 'unknown-field' && !dropsRequirement;
}

/** A cluster accepts a policy with no rules, but among files it is nearly always a patch that was not rendered. */
export function noRules(document: Document): Diagnostic {
  const fix = 'if this is a Kustomize patch, name the folder of its kustomization, so that it is rendered';
  return { severity: 'error', document, path: ['spec'], message: 'the policy has no rules, so it checks nothing', fix };
}
