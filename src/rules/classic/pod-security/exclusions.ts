import type { PodSecurityExclusion } from '../../../policy/types.ts';
import type { SourceLocation } from '../../../runtime/source-location.ts';
import { compileWildcards } from '../../../values/text/wildcard.ts';
import type { Control } from './controls.ts';
import { type ControlFinding, formatField } from './findings.ts';
import { meter } from '../../../values/meter.ts';

/** Gives the findings of a control that are left. */
export type Exclusion = (control: Control, findings: readonly ControlFinding[]) => readonly ControlFinding[];

const CONTAINER_CONTROLS = [
  'Capabilities',
  'Privileged Containers',
  'Host Ports',
  '/proc Mount Type',
  'Privilege Escalation',
];
const POD_CONTROLS = ['Host Namespaces', 'HostPath Volumes', 'Sysctls', 'Volume Types'];

/** With `images` an exclusion is about those containers, and without it about the fields of the Pod itself. */
export function compileExclusion({ controlName, images, restrictedField, values }: PodSecurityExclusion): Exclusion {
  const coversImage = images?.length ? compileWildcards(images) : undefined;
  const coversValue = values?.length ? compileWildcards(values) : () => true;

  function coversField({ path, culprit = [] }: ControlFinding): boolean {
    if (restrictedField) {
      const field = formatField(path);
      if (restrictedField !== field.replace(/\d+/g, '*') && restrictedField !== field.replace(/\[\d+\]/g, '[*]'))
        return false;
    }
    return [culprit].flat().every(coversValue);
  }

  return (control, findings) => {
    if (control.name !== controlName) return findings;
    meter(20 * findings.length);
    if (coversImage) {
      return findings.filter((finding) => {
        const image = finding.container && (finding.container.value.image ?? '');
        return !(typeof image === 'string' && coversImage(image) && coversField(finding));
      });
    }
    // As in Kyverno, it also excuses one ordinary container for leaving unset what it could inherit from the Pod.
    const heir = findings.find(({ clause, path }) => clause.on === 'podOrContainers' && path[1] === 'containers');
    return findings.filter((finding) => !((!finding.container || finding === heir) && coversField(finding)));
  };
}

/** The load-time checks of an exclusion, in a rule or in an exception. */
export function checkExclusion(
  { controlName, images, restrictedField, values }: PodSecurityExclusion,
  location: SourceLocation,
): void {
  const invalid = `Invalid value: "${controlName}"`;
  if (!images?.length && CONTAINER_CONTROLS.includes(controlName)) {
    location.at('controlName').error(`${invalid}: exclude.images must be specified for the container level control`);
  }
  if (images?.length && POD_CONTROLS.includes(controlName)) {
    location.at('controlName').error(`${invalid}: exclude.images must not be specified for the pod level control`);
  }
  if (restrictedField && !values?.length) location.at('values').error('Forbidden: values is required');
  if (!restrictedField && values?.length)
    location.at('restrictedField').error('Forbidden: restrictedField is required');
}
