import { type RegistryDefaults, normalizeImage } from '../../../kube/image-info.ts';
import type { PodSecurity } from '../../../policy/types.ts';
import { EvaluationError } from '../../../values/errors.ts';
import type { Json } from '../../../values/json.ts';
import type { Control } from './controls.ts';
import { type ControlFinding, formatField } from './findings.ts';
import type { PodPart, Pod } from './pod.ts';

export interface ControlFailure {
  readonly control: Control;
  /** No exclusion has been applied to these yet. */
  readonly all: readonly ControlFinding[];
  readonly findings: readonly ControlFinding[];
}

// Kyverno's reports name no images for these, and its messages no fields for the last.
const HOST_PROBES = 'hostProbesAndHostLifecycle';
const WITHOUT_IMAGES = new Set(['hostPorts', 'seLinuxOptions', HOST_PROBES]);

export function describeFailure({ control, all, findings }: ControlFailure, pod: Pod): string {
  const plural = control.id === 'appArmorProfile' && countProfiles(all) > 1 ? 's' : '';
  const fields = listed(control, findings).map((finding) => describeFinding(finding, pod));
  return `(Forbidden reason: ${control.reason}${plural}, field error list: [${fields.join(', ')}])`;
}

export function reportProperties(
  { level, version }: PodSecurity,
  failures: readonly ControlFailure[],
  settings: RegistryDefaults,
): Record<string, string> {
  const controls = failures.map(({ control, all }) => ({
    ID: control.id,
    Name: control.name ?? '',
    Images: WITHOUT_IMAGES.has(control.id) ? null : imagesOf(all, settings),
  }));
  return {
    standard: level ?? '',
    version: version ?? '',
    controls: controls.map(({ ID }) => ID).join(','),
    controlsJSON: JSON.stringify(controls),
  };
}

function listed(control: Control, findings: readonly ControlFinding[]): readonly ControlFinding[] {
  if (control.id === HOST_PROBES) return [];
  // A seccomp profile that is wrong is mentioned instead of those that are missing.
  const wrong = control.name === 'Seccomp' ? findings.filter(({ found }) => found !== undefined) : [];
  return wrong.length > 0 ? wrong : findings;
}

function describeFinding({ clause, path, found, culprit }: ControlFinding, pod: Pod): string {
  const field = formatField([...pod.path, ...path]);
  if (culprit !== undefined) {
    const shown = typeof culprit === 'string' ? culprit : `[${culprit.join(' ')}]`;
    return `${field} is forbidden, forbidden values found: ${shown}`;
  }
  const missing = clause.on !== 'volumes' && (found === undefined || Array.isArray(found));
  return `${field}: ${missing ? 'Required value' : 'Forbidden'}`;
}

function countProfiles(findings: readonly ControlFinding[]): number {
  return new Set(findings.map((finding) => (finding.clause.on === 'annotations' ? finding : finding.culprit))).size;
}

/** Gives the images of the containers that break the first clause which any container breaks. */
function imagesOf(findings: readonly ControlFinding[], settings: RegistryDefaults): Json {
  const first = findings.find(({ container }) => container);
  if (!first) return null;
  return findings.flatMap(({ clause, container }) =>
    container && clause === first.clause ? [imageOf(container, settings)] : [],
  );
}

function imageOf({ value: { name, image } }: PodPart, settings: RegistryDefaults): string {
  try {
    if (typeof image === 'string') return normalizeImage(image, settings);
  } catch (error) {
    if (!(error instanceof EvaluationError)) throw error;
  }
  return typeof name === 'string' ? name : '';
}
