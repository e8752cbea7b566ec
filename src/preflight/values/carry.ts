// Turns the values of Kyverno's chart into those of Thyra's, for a hand-over in Kyverno's namespace.
import { groupBy } from '../../values/group-by.ts';
import { objectAt, valueAt, type Json, type JsonObject } from '../../values/json.ts';
import { overlay } from '../../values/json/overlay.ts';
import type { KyvernoInstallation } from '../kyverno.ts';
import { ValuesReader } from './reader.ts';
import { settingsFromConfigMap, settingsFromValues, withOwnBypass } from './settings.ts';
import { BUILT_IN, REASONS, RENAMED, SWITCHES, VALUED_FLAGS } from './tables.ts';

export interface CarriedValues {
  readonly values: JsonObject;
  readonly notCarried: { readonly keys: string[]; readonly reason: string }[];
  /** What the user must see to, although the values are right. */
  readonly notes: string[];
}

type Put = (path: string, value: Json | undefined) => void;

/** `given` is a file that the user named. It comes before the release, and before what the cluster shows. */
export function carryValues(kyverno: KyvernoInstallation, given: JsonObject | undefined): CarriedValues {
  const theirs = new ValuesReader(given ?? kyverno.release?.values ?? {});
  // Kyverno's chart lets namespace admins write policies unless it is told not to.
  let values: Json = { handover: { enabled: true }, rbac: { tenantPolicies: true } };
  const put: Put = (path, value) => {
    if (value !== undefined && !(Array.isArray(value) && value.length === 0))
      values = overlay(values, value, path.split('.'));
  };
  put('registrySecrets', kyverno.flags?.imagePullSecrets?.split(',').filter(Boolean));
  for (const [from, to] of RENAMED) put(to, theirs.take(from));
  for (const [path, value] of BUILT_IN) if (theirs.peek(path) === value) theirs.take(path);
  const reports = ['reportsController.enabled', 'features.policyReports.enabled'].map((path) => theirs.take(path));
  if (reports.includes(false)) put('controllers.reports', false);
  put('extraEnv', [
    ...theirs.list('global.extraEnvVars'),
    ...theirs.list('admissionController.container.extraEnvVars'),
  ]);
  put('extraArgs', flagsFrom(theirs));
  carryRights(theirs, put);

  const written = settingsFromValues(theirs, kyverno.namespace);
  const live = kyverno.settings && settingsFromConfigMap(kyverno.settings);
  const settings = withOwnBypass(given ? { ...live, ...written } : (live ?? written), kyverno.namespace);
  const exceptionNamespaces = exceptionNamespacesFrom(theirs, kyverno, given !== undefined);
  const notes = [...movePorts(theirs, values, put), ...identityNote(values, kyverno)];
  const byReason = groupBy(theirs.rest(), (path) => REASONS.find(([pattern]) => pattern.test(path))?.[1]);
  return {
    values: { ...objectAt(values), settings, ...(exceptionNamespaces && { exceptionNamespaces }) },
    notCarried: [...byReason].map(([reason = 'Thyra has no such setting.', keys]) => ({ keys, reason })),
    notes,
  };
}

function flagsFrom(theirs: ValuesReader): string[] {
  const flags = [
    ...VALUED_FLAGS.flatMap(([path, flag]) =>
      theirs.list(path).length > 0 ? `${flag}=${theirs.list(path).join()}` : [],
    ),
    ...SWITCHES.flatMap(([path, when, flag]) => (theirs.take(path) === when ? flag : [])),
  ];
  const events = 'features.omitEvents.eventTypes';
  const omitted = theirs.has(events) ? theirs.list(events) : ['PolicyApplied', 'PolicySkipped'];
  if (omitted.length > 0) flags.push(`--omit-events=${omitted.join()}`);
  const types = ['validate', 'mutate', 'mutateExisting', 'generate', 'imageVerify'];
  const reported = types.filter((type) => theirs.take(`features.reporting.${type}`) !== false);
  if (reported.length < types.length)
    flags.push(`--report-rules=${reported.join().replace('imageVerify', 'verifyImages')}`);
  return flags;
}

function carryRights(theirs: ValuesReader, put: Put): void {
  const extra = (controller: string): Json[] =>
    ['coreClusterRole', 'clusterRole'].flatMap((role) =>
      theirs.list(`${controller}Controller.rbac.${role}.extraResources`),
    );
  const server = ['admission', 'background', 'reports'];
  put('rbac.extraRules', server.flatMap(extra));
  put('rbac.cleanupRules', extra('cleanup'));
  const viewRoles = server.flatMap((controller) => {
    const name = theirs.take(`${controller}Controller.rbac.viewRoleName`) ?? 'view';
    return theirs.take(`${controller}Controller.rbac.createViewRoleBinding`) === false ? [] : name;
  });
  if (!viewRoles.includes('view')) put('rbac.view', false);
  put('rbac.clusterRoles', [...new Set(viewRoles.filter((name) => name !== 'view'))]);
}

/**
 * Reads from Kyverno's flags where it counts exceptions. It gives undefined where it has no Deployment to show them.
 */
function liveExceptionNamespaces({ flags }: KyvernoInstallation): string[] | undefined {
  return flags && namespacesOf(flags.enablePolicyException, flags.exceptionNamespace);
}

function exceptionNamespacesFrom(
  theirs: ValuesReader,
  kyverno: KyvernoInstallation,
  isGiven: boolean,
): string[] | undefined {
  const last = (key: string, flag: string): Json | undefined =>
    [
      theirs.take(`features.policyExceptions.${key}`),
      theirs.take(`admissionController.featuresOverride.policyExceptions.${key}`),
      theirs.take(`admissionController.container.extraArgs.${flag}`),
    ].findLast((value) => value !== undefined);
  const written = namespacesOf(last('enabled', 'enablePolicyException'), last('namespace', 'exceptionNamespace'));
  return isGiven ? written : (liveExceptionNamespaces(kyverno) ?? (kyverno.release && written));
}

/** With no namespace Kyverno ignores classic exceptions, so `*` would let every tenant exempt themselves anew. */
function namespacesOf(enabled: Json | undefined, namespace: Json | undefined): string[] {
  return String(enabled) === 'true' && namespace ? String(namespace).split(',') : [];
}

/** Both engines run on the same nodes for a while, so on the nodes' network they cannot share a port. */
function movePorts(theirs: ValuesReader, values: Json, put: Put): string[] {
  if (!valueAt(values, ['hostNetwork'])) return [];
  const portsOf = (controller: string, server = 'server'): [number, number] => [
    Number(theirs.peek(`${controller}Controller.${server}.port`) ?? 9443),
    Number(theirs.peek(`${controller}Controller.metering.port`) ?? 8000),
  ];
  const [webhook, metrics] = portsOf('admission', 'webhookServer');
  const others = ['background', 'cleanup', 'reports'].filter((each) => theirs.peek(`${each}Controller.hostNetwork`));
  const held = new Set([webhook, metrics, ...others.flatMap((each) => portsOf(each))]);
  const claim = (port: number): number => {
    if (held.has(port)) return claim(port + 1);
    held.add(port);
    return port;
  };
  const ports = { webhook: claim(webhook), metrics: claim(metrics) };
  put('ports', ports);
  return [
    `Kyverno holds its ports on the nodes, so Thyra takes ${ports.webhook} and ${ports.metrics}. Let the API server reach the first.`,
  ];
}

function identityNote(values: Json, { namespace }: KyvernoInstallation): string[] {
  if (!valueAt(values, ['serviceAccount', 'annotations'])) return [];
  return [`A cloud role that trusts Kyverno's service account must also trust ${namespace}/thyra.`];
}
