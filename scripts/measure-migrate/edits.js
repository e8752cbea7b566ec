// Without a cluster, Kyverno 1.17 sends a CEL policy only creations of the built-in kinds of its day. Any other request
// is sent as one of those, and the policies are edited to take it for what it stands for.
import { guessPlural, parseApiVersion } from './product.js';

export const STAND_IN = { apiVersion: 'v1', kind: 'PodTemplate' };
const STAND_IN_RULE = { apiGroups: [''], apiVersions: ['v1'], resources: ['podtemplates'] };

const covers = (names, name) => names.includes(name) || names.includes('*');

function editFields(policies, keys, edit) {
  return JSON.parse(JSON.stringify(policies), (key, value) => (keys.test(key) ? edit(value) : value));
}

const editExpressions = (policies, edit) => editFields(policies, /^(?:expression|messageExpression)$/, edit);
const editRules = (policies, edit) => editFields(policies, /^(?:resourceRules|excludeResourceRules)$/, edit);

/** Puts a text in place of a field, such as `request.namespace`, wherever an expression reads it. */
export function withField(policies, field, text) {
  const reading = new RegExp(String.raw`(?<![.\w])${field.replaceAll('.', String.raw`\.\??`)}\b`, 'g');
  const literal = JSON.stringify(text);
  return editExpressions(policies, (expression) =>
    expression.replaceAll(reading, (found) => (found.includes('?') ? `optional.of(${literal})` : literal)),
  );
}

/** For a classic policy the CLI makes an update whose old object is the new one. */
export function withOperation(policies, operation) {
  if (operation !== 'UPDATE') throw new Unreplayable(`the CLI cannot send a CEL policy a ${operation}`);
  const matching = editRules(policies, (rules) =>
    rules.map((rule) => ({ ...rule, operations: [covers(rule.operations, operation) ? 'CREATE' : 'CONNECT'] })),
  );
  return editExpressions(withField(matching, 'request.operation', operation), (expression) =>
    expression.replaceAll(/(?<![.\w])oldObject\b/g, 'object'),
  );
}

export function withKind(policies, { apiVersion, kind }) {
  const { group, version } = parseApiVersion(apiVersion);
  const isCovered = ({ apiGroups, apiVersions, resources }) =>
    covers(apiGroups, group) && covers(apiVersions, version) && covers(resources, guessPlural(kind));
  const matching = editRules(policies, (rules) =>
    rules.map((rule) => (isCovered(rule) ? { ...rule, ...STAND_IN_RULE } : rule)),
  );
  return Object.entries({
    'object.apiVersion': apiVersion,
    'object.kind': kind,
    'request.kind.group': group,
    'request.kind.version': version,
    'request.kind.kind': kind,
  }).reduce((edited, [field, text]) => withField(edited, field, text), matching);
}

export function withLookedUpKind(policies, { apiVersion, resource }) {
  return editExpressions(policies, (expression) =>
    expression.replaceAll(
      `'${apiVersion}', '${resource}'`,
      `'${STAND_IN.apiVersion}', '${STAND_IN_RULE.resources[0]}'`,
    ),
  );
}

/** Is thrown for a recorded case that cannot be put to the CLI, and says why. */
export class Unreplayable extends Error {}
