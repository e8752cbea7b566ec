import type { Result } from '../../engine/evaluation.ts';
import { reportRow } from '../../engine/report.ts';
import { formatApiVersion, type Resource } from '../../kube/resource.ts';
import type { Policy } from '../../runtime/rule.ts';
import { finderBy } from '../../values/group-by.ts';
import { didYouMean } from '../../values/text/nearest.ts';
import { compileWildcard, hasWildcard } from '../../values/text/wildcard.ts';
import type { Expectation } from '../input/file-schemas.ts';
import { generatedBy } from '../results/products.ts';
import { lastPart, mutatedForm, type TestedResource } from './candidates.ts';
import { compareResource, NOT_LISTED } from './compare.ts';
import type { Suite } from './load.ts';
import { excluded, type TestVerdict } from './row.ts';

const endingIn = finderBy(({ name }: TestedResource) => lastPart(name));

type Checked = TestVerdict & { resource: string };

export async function checkExpectation(
  suite: Suite,
  expectation: Expectation,
  candidates: readonly TestedResource[],
): Promise<Checked[]> {
  const { groups, missing } = choose(expectation, candidates);
  const known = suite.offline.set.policies;
  const policies = policiesNamed(expectation.policy, known);
  if (policies.length === 0) {
    const message = withHint(
      `there is no policy ${expectation.policy}`,
      expectation.policy,
      known.map(({ name }) => name),
    );
    const labels = [...groups.flat().map(({ label }) => label), ...missing];
    return (labels.length > 0 ? labels : ['']).map((resource) => ({
      resource,
      passed: false,
      reason: 'Not found',
      message,
    }));
  }
  const rows: Checked[] = [];
  const resultsOf = ({ results }: TestedResource): Result[] =>
    results.filter((result) => policies.includes(result.policy) && isOfRule(result, expectation.rule));
  for (const group of groups) {
    // One name may fit several resources, such as a Deployment and its Service. It has checked something if any matched.
    const isChecked = group.some((candidate) => resultsOf(candidate).length > 0);
    for (const candidate of group) {
      const results = resultsOf(candidate);
      if (results.length === 0) {
        const verdict = withoutResult(expectation, policies);
        rows.push({ resource: candidate.label, ...verdict, passed: verdict.passed || isChecked });
      }
      for (const result of results) rows.push(...(await checkResult(suite, expectation, candidate, result)));
    }
  }
  const names = missing.length > 0 ? candidates.map(({ name }) => name) : [];
  rows.push(
    ...missing.map((name) => ({ resource: name, ...excluded(withHint(`there is no resource ${name}`, name, names)) })),
  );
  return rows.length > 0 ? rows : [{ resource: '', ...excluded('the suite has no resources') }];
}

function policiesNamed(written: string, policies: readonly Policy[]): Policy[] {
  const named = policies.filter(({ name }) => name === written.split('/').at(-1));
  const exact = named.filter(({ namespace, name }) => `${namespace}/${name}` === written);
  return exact.length > 0 ? exact : named;
}

/** The resources that an expectation is about, and the names in it that match none. */
export function choose(
  { resources = [], resourceSpecs = [] }: Expectation,
  candidates: readonly TestedResource[],
): { groups: TestedResource[][]; missing: string[] } {
  const choices = [
    ...resources.map((written) => ({
      written,
      found: (hasWildcard(written) ? candidates : endingIn(candidates, lastPart(written))).filter(isNamed(written)),
    })),
    ...resourceSpecs.map(({ group = '', version = '', kind, namespace, name = '' }) => ({
      written: name,
      found: endingIn(candidates, lastPart(name)).filter(
        ({ resource: { apiVersion, metadata, kind: actual } }) =>
          apiVersion === formatApiVersion({ group, version }) &&
          (kind ?? actual) === actual &&
          (metadata?.namespace ?? 'default') === (namespace || 'default') &&
          metadata?.name === name,
      ),
    })),
  ];
  return {
    groups: choices.length > 0 ? choices.map(({ found }) => found) : [[...candidates]],
    missing: choices.filter(({ found }) => found.length === 0).map(({ written }) => written),
  };
}

/** A name with a slash is `namespace/name`, or the path of a payload. */
function isNamed(written: string): (candidate: TestedResource) => boolean {
  const matches = compileWildcard(written);
  if (!written.includes('/')) return ({ name }) => matches(name) && !name.includes('/');
  return ({ name, resource }) =>
    (name.includes('/') && matches(name)) || matches(`${resource.metadata?.namespace ?? 'default'}/${name}`);
}

function isOfRule({ policy, rule }: Pick<Result, 'policy' | 'rule'>, written: string | undefined): boolean {
  if (!written || policy.language !== 'classic') return true;
  return ['', 'autogen-', 'autogen-cronjob-'].some(
    (prefix) =>
      rule.name === (rule.autogen ? (prefix + written).slice(0, 63) : written) || rule.name === prefix + written,
  );
}

/** `result: skip` is how a test says that a rule leaves a resource alone, and it fails once the rule does not. */
function withoutResult({ rule: written = '', result }: Expectation, policies: readonly Policy[]): TestVerdict {
  const rules = policies.flatMap((policy) => policy.rules.map((rule) => ({ policy, rule })));
  if (rules.some((rule) => isOfRule(rule, written))) {
    if (result === 'skip') return { ...excluded('the rule does not match this resource'), passed: true };
    return excluded('the rule does not match this resource; if that is intended, expect skip');
  }
  const names = rules.map(({ rule }) => rule.name);
  return excluded(withHint(`the policy has no rule ${written}`, written, names));
}

function withHint(message: string, written: string, names: readonly string[]): string {
  const hint = didYouMean(written, names);
  return hint ? `${message}; ${hint}` : message;
}

async function checkResult(
  suite: Suite,
  expectation: Expectation,
  candidate: TestedResource,
  result: Result,
): Promise<Checked[]> {
  const { result: got, message } = reportRow(result);
  const passed = got === expectation.result;
  const status = { passed, reason: passed ? 'Ok' : `Want ${expectation.result}, got ${got}`, message };
  const compare = async (actual: Resource, files: readonly string[]): Promise<TestVerdict | undefined> =>
    files.length > 0
      ? compareResource(actual, await Promise.all(files.map(suite.resourcesIn)), files.join(', '))
      : undefined;

  const {
    patchedResources,
    generatedResource,
    generatedResources = generatedResource ? [generatedResource] : [],
  } = expectation;
  if (result.rule.phase === 'generate') {
    const made = generatedBy(result);
    if (made.length > 0) {
      return Promise.all(
        made.map(async (resource) => ({
          resource: `/${resource.metadata?.name}`,
          ...((await compare(resource, generatedResources)) ?? status),
        })),
      );
    }
    const isUnchecked = passed && got === 'pass' && generatedResources.length > 0;
    return [
      { resource: candidate.label, ...(isUnchecked ? excluded('the rule generated nothing to compare') : status) },
    ];
  }
  const fault = await compare(mutatedForm(suite, candidate, result), patchedResources ? [patchedResources] : []);
  if (fault?.reason !== NOT_LISTED || expectation.failOnMissingResources) {
    return [{ resource: candidate.label, ...(fault ?? status) }];
  }
  return [{ resource: candidate.label, ...excluded(passed ? fault.message : `${fault.message}. ${status.reason}`) }];
}
