// Each folder here is one controller, apart from `framework/`, which holds what they share. This file lists the
// controllers that work in the background. server/policy-server.ts starts those that admission itself needs.
import type { Controller } from './framework/host.ts';

/** Every command loads this list for its flags, so each controller's code is imported only when it starts. */
export const backgroundControllers: Controller[] = [
  {
    flags: [
      {
        syntax: '--report-api <group>',
        help: 'write reports of wgpolicyk8s.io or openreports.io, or none',
        fallback: 'wgpolicyk8s.io',
      },
      {
        syntax: '--report-results <list>',
        help: 'the results that reports hold',
        fallback: 'pass,fail,warn,error,skip',
      },
      {
        syntax: '--report-rules <list>',
        help: 'the rule types that are reported',
        fallback: 'validate,mutate,mutateExisting,generate,verifyImages',
      },
    ],
    start: async (host) => (await import('./reports/admission.ts')).reportAdmissions(host),
  },
  {
    flags: [
      {
        syntax: '--background-interval <duration>',
        help: 'the time between scans, and between passes over existing triggers',
        fallback: '1h',
      },
      { syntax: '--no-background-scan', help: 'report only what admission finds' },
      { syntax: '--scan-honors-filters', help: 'leave what resourceFilters name out of scans too' },
    ],
    start: async (host) => (await import('./scan/scanner.ts')).startScanner(host),
  },
  {
    flags: [{ syntax: '--no-generate', help: 'carry out no generate rules' }],
    start: async (host) => {
      if (host.flags.generate) await (await import('./generate/start.ts')).startGenerate(host);
    },
  },
  {
    flags: [{ syntax: '--no-mutate-existing', help: 'mutate no existing resources' }],
    start: async (host) => {
      if (host.flags.mutateExisting) await (await import('./mutate-existing/start.ts')).startMutateExisting(host);
    },
  },
  {
    flags: [
      { syntax: '--cleanup-as <user>', help: 'impersonate this user for cleanup policies and the ttl label' },
      { syntax: '--no-cleanup', help: 'delete nothing for cleanup policies or the ttl label' },
    ],
    start: async (host) => {
      if (host.flags.cleanup) await (await import('./cleanup/start.ts')).startCleanup(host);
    },
  },
  {
    flags: [{ syntax: '--no-native-policies', help: 'generate no native admission policies, whatever policies ask' }],
    start: async (host) => {
      // Kyverno's admission controller writes the same objects for as long as it runs.
      if (!host.flags.handover) (await import('./native-policies/start.ts')).startNativePolicies(host);
    },
  },
  {
    flags: [
      {
        syntax: '--handover <namespace>',
        help: 'run beside the Kyverno there, and take over each job that it gives up',
      },
    ],
    start: async (host) => {
      const { handover } = host.flags;
      if (typeof handover === 'string')
        (await import('./handover/update-requests.ts')).carryOutUpdateRequests(host, handover);
    },
  },
  {
    flags: [
      {
        syntax: '--guard-crds',
        help: 'have the API server refuse to delete a policy CRD that is not annotated for that',
      },
    ],
    start: async (host) => {
      if (host.flags.guardCrds) (await import('./crd-guard.ts')).copyCrdGuard(host);
    },
  },
];
