import { isDeepStrictEqual } from 'node:util';
import { meaningOf } from './product.js';

/** How the CLI's answers for the converted policies differ from those recorded for the original. */
export function differences(policy, { translations }, recorded, answers) {
  const faults = answers.flatMap(({ fault }) => fault ?? []);
  if (faults.length > 0) return faults.map((fault) => `the CLI stopped: ${fault}`);
  const rows = answers.flatMap((answer) => answer.rows);
  if (rows.length === 0 && recorded.verdicts.some(({ result }) => result !== 'skip')) return ['no results'];
  const outputs = answers.flatMap((answer) => answer.outputs);
  return [...ofVerdicts(policy, translations, recorded.verdicts, rows), ...ofOutputs(recorded, outputs)];
}

function ofVerdicts(policy, translations, verdicts, rows) {
  const keyOf = ({ rule, policy: successor, kind, namespace, name }) => {
    const written = translations.find(
      (each) => each.rules.includes(rule) || each.resources[0].metadata.name === successor,
    );
    const { rules } = translations.find((each) => each.resources[0] === written?.resources[0]) ?? {};
    return `${rules?.[0] ?? rule} ${kind} ${namespace || 'default'}/${name}`;
  };
  const having = (all, ...results) => new Set(all.filter(({ result }) => results.includes(result)).map(keyOf));
  // In validate.cel a fault counts as a failure.
  const failures = policy.spec.rules.some(({ validate }) => validate?.cel) ? ['fail', 'error'] : ['fail'];
  const [failed, erred, fails] = [having(verdicts, 'fail'), having(verdicts, 'error'), having(rows, ...failures)];
  return [
    ...[...failed].filter((key) => !fails.has(key)).map((key) => `no longer fails: ${key}`),
    ...[...fails].filter((key) => !failed.has(key) && !erred.has(key)).map((key) => `newly fails: ${key}`),
    ...rows
      .filter((row) => row.result === 'error' && !erred.has(keyOf(row)) && !fails.has(keyOf(row)))
      .map((row) => `error: ${keyOf(row)}: ${row.message}`),
  ];
}

function ofOutputs(recorded, outputs) {
  const [wanted, inputs, written] = [recorded.outputs, recorded.resources, outputs].map((all) => all.map(comparable));
  // The CLI writes a resource after each policy, and one classic policy may have become several.
  const identity = ({ kind, metadata }) => `${kind} ${metadata.namespace} ${metadata.name}`;
  const last = [...new Map(written.map((each) => [identity(each), each])).values()];
  const missing = (all, others) =>
    all.filter((each) => ![...others, ...inputs].some((other) => isDeepStrictEqual(other, each)));
  return [
    ...missing(wanted, written).map((each) => `not written: ${JSON.stringify(each)}`),
    ...missing(last, wanted).map((each) => `newly written: ${JSON.stringify(each)}`),
  ];
}

/** Each language labels what it generates in its own way, and the CLI fills in the default namespace. */
function comparable({ metadata: { labels, namespace, ...metadata }, ...resource }) {
  const own = Object.entries(labels ?? {}).filter(([key]) => !/^generate\.kyverno\.io\/|\/managed-by$/.test(key));
  const tidy = { ...metadata, namespace: namespace || 'default', labels: Object.fromEntries(own) };
  return meaningOf({ ...resource, metadata: tidy });
}
