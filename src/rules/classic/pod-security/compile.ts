// `validate.podSecurity` holds a Pod, or a controller's template, to a level of the Pod Security Standards.
// The controls are a table in `controls.ts`.
import type { PodSecurity, PodSecurityExclusion } from '../../../policy/types.ts';
import type { Outcome } from '../../../runtime/outcome.ts';
import type { Scope } from '../../../runtime/rule.ts';
import type { SourceLocation } from '../../../runtime/source-location.ts';
import { type Control, controlsOf } from './controls.ts';
import { checkExclusion, compileExclusion, type Exclusion } from './exclusions.ts';
import { compileControl } from './findings.ts';
import { podOf } from './pod.ts';
import { describeFailure, type ControlFailure, reportProperties } from './report.ts';
import { meter } from '../../../values/meter.ts';

/**
 * `location` is the rule's `podSecurity`. `extraExclusions` are those of `scope.exceptions`, and make a skip of what they
 * excuse. A deletion gives no result.
 */
export function compilePodSecurity(
  spec: PodSecurity,
  location: SourceLocation,
): (scope: Scope, extraExclusions: readonly PodSecurityExclusion[]) => Outcome | undefined {
  const controls = controlsOf(spec);
  check(spec, controls, location);
  location.reads.ofPodSpec();
  const searches = controls.map((control) => ({ control, search: compileControl(control) }));
  const exclusions = (spec.exclude ?? []).map(compileExclusion);
  const standard = `${spec.level ?? ''}:${spec.version ?? ''}`;
  const { settings } = location;

  return (scope, extraExclusions) => {
    if (scope.admission.operation === 'DELETE') return undefined;
    const pod = podOf(scope);
    // Each container may break every control, and to describe that is most of the work.
    meter(500 * pod.containers.length);
    const broken: ControlFailure[] = [];
    for (const { control, search } of searches) {
      const findings = search(pod);
      if (findings.length > 0) broken.push({ control, all: findings, findings });
    }
    const unexcluded = exclude(broken, exclusions);
    if (unexcluded.length === 0) return { status: 'pass', message: `Validation rule '${scope.rule.name}' passed.` };

    const failures = exclude(unexcluded, extraExclusions.map(compiledOnce));
    if (failures.length === 0) {
      const exceptions = scope.exceptions.map(({ key }) => key);
      return {
        status: 'skip',
        message: `rule is skipped due to policy exceptions ${exceptions.join(', ')}`,
        exceptions,
      };
    }
    // A description quotes the Pod's names and values, and the properties list its images.
    const causes = scope.holdsSecretData
      ? [...new Set(failures.map(({ control }) => control.name))].join(', ')
      : failures.map((failure) => describeFailure(failure, pod)).join('');
    return {
      status: 'fail',
      message: `Validation rule '${scope.rule.name}' failed. It violates PodSecurity "${standard}": ${causes}`,
      violations: failures.flatMap(({ findings }) =>
        findings.map(({ path, found, wanted }) => ({ path: [...pod.path, ...path], found, wanted })),
      ),
      ...(!scope.holdsSecretData && { properties: reportProperties(spec, failures, settings) }),
    };
  };
}

function check({ level, exclude = [] }: PodSecurity, controls: readonly Control[], location: SourceLocation): void {
  if (level !== 'baseline' && level !== 'restricted') {
    location.at('level').warn('as in Kyverno, any level but baseline enforces the restricted standard');
  }
  for (const [at, exclusion] of exclude.entries()) {
    checkExclusion(exclusion, location.at('exclude', at));
    if (!controls.some(({ name }) => name === exclusion.controlName)) {
      location.at('exclude', at, 'controlName').error('Invalid control name defined at the given level');
    }
  }
}

function exclude(failures: readonly ControlFailure[], exclusions: readonly Exclusion[]): readonly ControlFailure[] {
  return failures.flatMap((failure) => {
    const findings = exclusions.reduce((left, apply) => apply(failure.control, left), failure.findings);
    return findings.length > 0 ? [{ ...failure, findings }] : [];
  });
}

const compiled = new WeakMap<PodSecurityExclusion, Exclusion>();

function compiledOnce(source: PodSecurityExclusion): Exclusion {
  let exclusion = compiled.get(source);
  if (!exclusion) compiled.set(source, (exclusion = compileExclusion(source)));
  return exclusion;
}
