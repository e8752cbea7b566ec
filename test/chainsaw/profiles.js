// How Thyra is run for each area. These follow the Helm values that Kyverno's own CI uses for the same scenarios.

const STANDARD = {
  flags: ['--exception-namespaces=*'],
  /** A key of RIGHTS in fixtures.js. */
  account: 'background-controller',
};

/** The first entry whose pattern matches the area changes the standard. */
const VARIATIONS = [
  [/cleanup$|deleting-policies$|^ttl$/, { account: 'cleanup-controller' }],
  [/^force-failure-policy-ignore$/, { flags: [...STANDARD.flags, '--force-failure-policy-ignore'] }],
  [/^openreports$/, { flags: [...STANDARD.flags, '--report-api=openreports.io'] }],
  [/^reports-exclude-result$/, { flags: [...STANDARD.flags, '--report-results=fail'] }],
  [/^policy-exceptions-disabled$/, { flags: ['--exception-namespaces='] }],
];

export const profileOf = (area) => ({ ...STANDARD, ...VARIATIONS.find(([pattern]) => pattern.test(area))?.[1] });
