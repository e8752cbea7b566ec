// The ways of writing a policy that mean one thing to Kyverno 1.19 and another to Thyra. docs/differences.md gives the
// reason for each. They are properties of a policy's text, since Kyverno's reading of it is not compiled here.
import { AUTOGEN_ANNOTATION } from '../rules/classic/autogen.ts';
import { holdsAnchor } from '../rules/classic/mutate/overlay.ts';
import { parseAnchor } from '../rules/classic/pattern/anchor.ts';
import type { Policy } from '../runtime/rule.ts';
import { groupBy } from '../values/group-by.ts';
import { deepEqual, objectAt, objectsAt, valueAt, type Json, type JsonObject } from '../values/json.ts';
import { formatJson } from '../values/json/text.ts';
import { partsOf } from '../values/json/walk.ts';
import { nameOf, type Hazard, type Inspection } from './inspection.ts';

/** A classic rule or the spec of a CEL policy, as it is written. */
interface Written {
  readonly body: JsonObject;
  readonly text: string;
  readonly policy: Policy;
  /** Whether Thyra derives rules for Pod controllers from it. */
  readonly isDerived: boolean;
}

interface Difference {
  /** Kyverno has an autogen for each language, and each has its own faults. */
  readonly language?: Policy['language'];
  readonly shows: (written: Written) => boolean;
  readonly problem: string;
  readonly remedy: string;
}

const REVIEW = "If Thyra's reading is what you meant, pass the policy to --accept.";

/** Finds the values of a key, with or without an anchor such as `=(key)`, at any depth. */
function valuesOfKey(root: Json | undefined, ...keys: string[]): Json[] {
  const isWanted = (step: string): boolean => keys.includes(parseAnchor(step)?.key ?? step);
  return partsOf(root).flatMap(({ value, path }) => (isWanted(String(path.at(-1))) ? [value] : []));
}

/** The API server fills in these two fields itself, so it stores the same with or without them. */
const DEFAULTED_MAPS = ['emptyDir', 'resources'];

function addsEmptyMap(patch: Json): boolean {
  const items = partsOf(patch).filter(
    ({ value, path }) => typeof path.at(-1) === 'number' && !holdsAnchor(value, () => true),
  );
  return items
    .flatMap(({ value }) => partsOf(value))
    .some(({ value, path }) => deepEqual(value, {}) && !DEFAULTED_MAPS.includes(String(path.at(-1))));
}

const DIFFERENCES: readonly Difference[] = [
  {
    language: 'classic',
    shows: ({ body, text, isDerived }) =>
      isDerived &&
      (/request\.(?:object|oldObject)\.metadata\.namespace/.test(text) ||
        valuesOfKey(
          valuesOfKey(valuesOfKey(body, 'pattern', 'anyPattern', 'patchStrategicMerge'), 'metadata'),
          'namespace',
        ).length > 0),
    problem:
      "For a Deployment or another Pod controller, Kyverno looks for metadata.namespace in the Pod template, where there is none. Thyra reads the controller's namespace.",
    remedy: `Use request.namespace, which both read alike. ${REVIEW}`,
  },
  {
    shows: ({ body, policy, isDerived }) =>
      isDerived &&
      policy.kind.endsWith('MutatingPolicy') &&
      (valuesOfKey(body.mutations, 'jsonPatch').length > 0 ||
        formatJson(body.mutations ?? []).includes('Object.metadata') ||
        /\bobject\.(?:spec|metadata)\b/.test(formatJson(body.variables ?? []))),
    problem:
      'For a Pod controller, Kyverno runs its JSON Patches, variables and changes of metadata on the controller itself. Thyra runs them on the Pod template.',
    remedy: `Set autogen.podControllers.controllers to [], so that both mutate only Pods. ${REVIEW}`,
  },
  {
    language: 'cel',
    shows: ({ text, isDerived }) =>
      isDerived && /\b(?:object|oldObject)(?:\.\?spec|\[\??\\?['"]spec|\.metadata\.name)/.test(text),
    problem:
      'For a Pod controller, Thyra reads object.?spec from the Pod template, and the name and namespace from the controller. Kyverno reads the first from the controller, and the others from the template.',
    remedy: `Check the controllers with \`thyra apply --cluster\`. ${REVIEW}`,
  },
  {
    shows: ({ body }) =>
      valuesOfKey(valuesOfKey(body, 'patchStrategicMerge'), 'initContainers', 'env')
        .flatMap((list) => objectsAt(list))
        .some(({ name }) => /\{\{.*\belement/.test(String(name))),
    problem:
      'Kyverno moves each init container or variable that the merge names to the front of its list. Thyra keeps their order.',
    remedy: `Check that no workload relies on the changed order. ${REVIEW}`,
  },
  {
    shows: ({ body }) => valuesOfKey(body, 'patchStrategicMerge').some(addsEmptyMap),
    problem: 'Its merge adds a list item that holds an empty map. Kyverno drops the map, and Thyra keeps it.',
    remedy: `Remove the map if it is not meant. ${REVIEW}`,
  },
  {
    shows: ({ body }) =>
      partsOf(body.mutate).some(({ value }) => {
        const { patchesJson6902: patch, order } = objectAt(value);
        const text = String(patch ?? '');
        return order !== 'Descending' && text.includes('elementIndex') && /\bop"?:\s*["']?remove\b/.test(text);
      }),
    problem:
      'Its foreach removes items by their index. After the first, Kyverno removes the wrong ones, and Thyra those that the rule saw.',
    remedy: 'Set order: Descending, which both read alike.',
  },
  {
    shows: ({ body, policy }) => {
      const annotation = policy.document.value.metadata?.annotations?.[AUTOGEN_ANNOTATION];
      return `${annotation ?? ''}${valueAt(body, ['autogen', 'podControllers', 'controllers']) ?? ''}`.includes('.');
    },
    problem:
      'It names a custom Pod controller for autogen. Kyverno 1.19 enforces nothing on that kind, and Thyra does.',
    remedy: `Check those workloads with \`thyra apply --cluster\`. ${REVIEW}`,
  },
  {
    shows: ({ body }) => {
      const { kind, data } = objectAt(body, 'generate');
      return (valueAt(data, ['kind']) ?? kind) !== kind;
    },
    problem:
      "Its generate.data names another kind than the rule does. Kyverno generates the first, and Thyra the rule's.",
    remedy: 'Name the same kind in both.',
  },
  {
    shows: ({ body }) =>
      valuesOfKey(body, 'apiCall').some((call) => {
        const service = valueAt(call, ['service']);
        return (
          service !== undefined &&
          !objectsAt(service, 'headers').some(({ key }) => /^authorization$/i.test(String(key)))
        );
      }),
    problem:
      'It calls a service with no Authorization header. Kyverno then sends a token of its service account, and Thyra sends none.',
    remedy: 'If the service checks that token, give the call a header. If not, pass the policy to --accept.',
  },
  {
    shows: ({ text }) => /kyverno-(?:admission|background|cleanup|reports)-controller/.test(text),
    problem:
      "It names one of Kyverno's service accounts. Thyra writes as the account thyra, and deletes as thyra-cleanup-controller.",
    remedy: "Name Thyra's account beside it, and then pass the policy to --accept.",
  },
];

export function checkMeaning({ set }: Inspection): Hazard[] {
  return set.policies.flatMap((policy) =>
    [...groupBy(policy.rules, ({ path }) => path.join()).values()].flatMap((variants) => {
      const body = objectAt(policy.document.value, ...variants[0]!.path);
      const written = { body, text: formatJson(body), policy, isDerived: variants.some(({ autogen }) => autogen) };
      return DIFFERENCES.filter(
        ({ language = policy.language, shows }) => language === policy.language && shows(written),
      ).map(({ problem, remedy }): Hazard => ({
        check: 'meaning',
        subject: nameOf(policy.document.value),
        problem: body.name ? `Rule ${String(body.name)}: ${problem}` : problem,
        remedy,
      }));
    }),
  );
}
