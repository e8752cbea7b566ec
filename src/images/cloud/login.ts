// This folder talks to cloud services with the identity of this process. It logs in to their registries (this file) and
// fetches public keys from their key management services (kms.ts). Each vendor has a file of its own.
import { ExpiringCache } from '../cache.ts';
import type { Access } from '../registry/access.ts';
import type { Credential } from '../registry/docker-config.ts';
import type { Http } from '../registry/traffic.ts';
import { AccessDenied } from '../rejection.ts';
import { CloudApi } from './api.ts';
import { VENDORS } from './vendors.ts';

/** Google's metadata service may hand out a token that has only five minutes left. */
const LOGIN_LIFE_MS = 4 * 60_000;
/** A missing identity can take seconds to find out, so it is not looked for again by every Pod. */
const FAILURE_LIFE_MS = 10_000;
const MAX_LOGINS = 1000;

/**
 * Each cloud's identity is offered only to that cloud's own registries. The AWS pattern spells out the shape of a
 * region, since anyone can own a name such as `….s3.amazonaws.com`.
 */
const CLOUDS = [
  {
    provider: 'amazon',
    title: 'AWS',
    hosts:
      /^\d{12}\.dkr[.-]ecr(?:-fips)?\.[a-z]{2,4}(?:-[a-z]+)+-\d+\.(?:amazonaws\.com(?:\.cn)?|on\.aws|on\.amazonwebservices\.com\.cn)$/,
    load: VENDORS.aws,
  },
  {
    provider: 'google',
    title: 'Google Cloud',
    hosts: /^(?:(?:[\w-]+\.)?gcr\.io|[\w.-]+\.pkg\.dev)$/,
    load: VENDORS.google,
  },
  { provider: 'azure', title: 'Azure', hosts: /^[\w.-]+\.azurecr\.(?:io|cn|us)$/, load: VENDORS.azure },
];

/** Logs in to ECR, Artifact Registry and ACR with the identity of this process. */
export class CloudLogins {
  readonly #http: Http;
  readonly #logins = new ExpiringCache<Credential | AccessDenied>({ lifeMs: LOGIN_LIFE_MS, maxEntries: MAX_LOGINS });

  constructor(http: Http) {
    this.#http = http;
  }

  /** Gives undefined for a host that belongs to none of the providers. */
  async credentialFor(host: string, { providers, insecure }: Access): Promise<Credential | undefined> {
    const cloud = CLOUDS.find(({ provider, hosts }) => providers.includes(provider) && hosts.test(host));
    if (!cloud) return undefined;
    // Without verified TLS, anyone on the path could pose as the registry and take the cloud's token.
    if (insecure) throw new AccessDenied(`the ${cloud.title} login is not used while insecure registries are allowed`);
    const login = await this.#logins.get(host, host, async (validity) => {
      const { registryCredential } = await cloud.load();
      try {
        return await CloudApi.run(this.#http, `the ${cloud.title} login failed`, (api) =>
          registryCredential(api, host),
        );
      } catch (error) {
        if (!(error instanceof AccessDenied)) throw error;
        validity.endBy(Date.now() + FAILURE_LIFE_MS);
        return error;
      }
    });
    if (login instanceof AccessDenied) throw login;
    return login;
  }
}
