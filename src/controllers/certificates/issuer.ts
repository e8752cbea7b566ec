import { isIP } from 'node:net';
import type { Cluster } from '../../cluster/cluster.ts';
import { SECRETS } from '../../cluster/core-types.ts';
import { WorkQueue } from '../../cluster/work-queue.ts';
import type { Resource } from '../../kube/resource.ts';
import { loadInTurns } from '../../pacing/libraries.ts';
import { type Observable, watchOne } from '../framework/observable.ts';
import type { Registration } from '../webhooks/configurations.ts';
import type { KeyPair, CertificateRequest } from './issue.ts';
import { certificateOf, certificatesIn, keyPairIn, millisecondsLeft, secretField } from './pem.ts';
import type { ServingCertificates } from './serving.ts';

const MANAGED_BY = 'cert.kyverno.io/managed-by';
const AUTHORITY_LIFETIMES = 4;
const RENEWAL_SHARE = 1 / 3;
const MAX_CHECK_MILLISECONDS = 3_600_000;

type Secret = Observable<Resource | undefined>;

/** Serves what another issuer, such as cert-manager, keeps in a Secret. */
export async function followSecret(
  cluster: Cluster,
  namespace: string,
  name: string,
  serving: ServingCertificates,
): Promise<void> {
  const secret = await watchOne(cluster, { ...SECRETS, namespace, name });
  const offer = (): void => {
    const pair = keyPairIn(secret.value);
    if (!certificateOf(pair)) cluster.log.warn({ secret: name }, 'the Secret holds no usable tls.crt and tls.key yet');
    serving.offer({ ...pair, ca: secretField(secret.value, 'ca.crt') || pair.cert });
  };
  secret.onChange(offer);
  offer();
}

/**
 * Serves from the two Secrets that Kyverno uses, and gives the leader's task of issuing and renewing them. As under
 * Kyverno, we never renew a Secret that lacks the managed-by label, since another issuer owns it.
 */
export async function manageSecrets(
  cluster: Cluster,
  registration: Registration,
  lifetime: number,
  serving: ServingCertificates,
): Promise<(term: AbortSignal) => void> {
  const { name, namespace, webhookUrl } = registration;
  const service = `${name}-svc.${namespace}.svc`;
  const hosts = webhookUrl ? [new URL(webhookUrl).hostname.replace(/^\[|\]$/g, '')] : [service];
  const [authorityName, serverName] = [`${service}.${name}-tls-ca`, `${service}.${name}-tls-pair`];
  const authority = await watchOne(cluster, { ...SECRETS, namespace, name: authorityName });
  const server = await watchOne(cluster, { ...SECRETS, namespace, name: serverName });
  const bundle = (): string => secretField(authority.value, 'tls.crt') || secretField(authority.value, 'rootCA.crt');
  const isManaged = ({ value }: Secret): boolean => !value || value.metadata?.labels?.[MANAGED_BY] !== undefined;

  function isSound(): boolean {
    const certificate = certificateOf(keyPairIn(server.value));
    if (!certificate || !isManaged(server)) return !!certificate && !!bundle();
    return (
      hosts.every((host) => (isIP(host) ? certificate.checkIP(host) : certificate.checkHost(host))) &&
      certificatesIn(bundle()).some((issuer) => certificate.checkIssued(issuer) && certificate.verify(issuer.publicKey))
    );
  }

  async function store(secret: Secret, secretName: string, order: CertificateRequest, others = ''): Promise<void> {
    for (const library of ['reflect-metadata', '@peculiar/x509']) await loadInTurns(library);
    const { cert, key } = await (await import('./issue.ts')).issue(order);
    const encode = (text: string): string => Buffer.from(text).toString('base64');
    const body = {
      metadata: { ...secret.value?.metadata, name: secretName, labels: { [MANAGED_BY]: name } },
      type: 'kubernetes.io/tls',
      data: { 'tls.crt': encode(cert + others), 'tls.key': encode(key) },
    };
    const address = { ...SECRETS, namespace };
    const { api } = cluster;
    secret.set(await (secret.value ? api.replace({ ...address, name: secretName }, body) : api.create(address, body)));
    cluster.log.info({ secret: secretName }, 'issued a certificate');
  }

  async function renew(): Promise<void> {
    if (!isManaged(authority) || !isManaged(server)) return;
    if (remainingOf(keyPairIn(authority.value)) < lifetime) {
      const order = { commonName: `${name}-ca-${Date.now()}`, hosts: [], milliseconds: AUTHORITY_LIFETIMES * lifetime };
      const unexpired = certificatesIn(bundle()).filter((certificate) => millisecondsLeft(certificate) > 0);
      await store(authority, authorityName, order, unexpired.join(''));
    }
    if (isSound() && remainingOf(keyPairIn(server.value)) > lifetime * RENEWAL_SHARE) return;
    const pair = keyPairIn(authority.value);
    const issuer = { cert: String(certificateOf(pair)), key: pair.key };
    await store(server, serverName, { commonName: `${name}-svc`, hosts, milliseconds: lifetime, issuer });
  }

  const offer = (): void => {
    if (isSound()) serving.offer({ ...keyPairIn(server.value), ca: bundle() });
  };
  for (const secret of [authority, server]) secret.onChange(offer);
  offer();

  return (signal) => {
    const work = async (key: string): Promise<void> => {
      await renew();
      queue.add(key, Math.min(lifetime / 20, MAX_CHECK_MILLISECONDS));
    };
    const queue: WorkQueue = new WorkQueue({ log: cluster.log, signal }, { name: 'certificates', work });
    for (const secret of [authority, server]) secret.onChange(() => queue.add('secrets'), signal);
    queue.add('secrets');
  };
}

function remainingOf(pair: KeyPair): number {
  const certificate = certificateOf(pair);
  return certificate ? millisecondsLeft(certificate) : 0;
}
