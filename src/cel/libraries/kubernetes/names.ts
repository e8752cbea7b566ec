// Each check says why a text is not a valid name, in the API server's words.

const LABEL = '[a-z0-9]([-a-z0-9]*[a-z0-9])?';
const QUALIFIED = '([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]';
const ALPHANUMERIC_ENDS = 'must start and end with an alphanumeric character';
const NAME_RULE = `consist of alphanumeric characters, '-', '_' or '.', and ${ALPHANUMERIC_ENDS}`;

export type Faults = (text: string) => string[];

function tooLong(text: string, limit: number): string[] {
  return new TextEncoder().encode(text).length > limit ? [`must be no more than ${limit} characters`] : [];
}

function nameFormat(limit: number, pattern: string, rule: string, examples: string[]): Faults {
  const whole = new RegExp(`^(?:${pattern})$`);
  const shown = examples.map((example) => `'${example}', `).join(' or ');
  const fault = `${rule} (e.g. ${shown}regex used for validation is '${pattern}')`;
  return (text) => [...tooLong(text, limit), ...(whole.test(text) ? [] : [fault])];
}

export const dnsSubdomainFaults = nameFormat(
  253,
  `${LABEL}(\\.${LABEL})*`,
  `a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or '.', and ${ALPHANUMERIC_ENDS}`,
  ['example.com'],
);

const labelFaults = nameFormat(
  63,
  LABEL,
  `a lowercase RFC 1123 label must consist of lower case alphanumeric characters or '-', and ${ALPHANUMERIC_ENDS}`,
  ['my-name', '123-abc'],
);

export function dnsLabelFaults(text: string): string[] {
  const onlyDots = text.includes('.') && !dnsSubdomainFaults(text).some((fault) => fault.startsWith('a lowercase'));
  return onlyDots ? [...tooLong(text, 63), 'must not contain dots'] : labelFaults(text);
}

export const dns1035LabelFaults = nameFormat(
  63,
  '[a-z]([-a-z0-9]*[a-z0-9])?',
  "a DNS-1035 label must consist of lower case alphanumeric characters or '-', start with an alphabetic character, and end with an alphanumeric character",
  ['my-name', 'abc-123'],
);

export const labelValueFaults = nameFormat(
  63,
  `(${QUALIFIED})?`,
  `a valid label must be an empty string or ${NAME_RULE}`,
  ['MyValue', 'my_value', '12345'],
);

const namePartFaults = nameFormat(63, QUALIFIED, `must ${NAME_RULE}`, ['MyName', 'my.name', '123-abc']);

export function qualifiedNameFaults(text: string): string[] {
  const [name = '', prefix, extra] = text.split('/').reverse();
  if (extra !== undefined) {
    return [
      `a qualified name ${namePartFaults('')[0]} with an optional DNS subdomain prefix and '/' (e.g. 'example.com/MyName')`,
    ];
  }
  const ofPrefix = prefix === '' ? ['must be non-empty'] : prefix === undefined ? [] : dnsSubdomainFaults(prefix);
  const ofName = [...(name === '' ? ['must be non-empty'] : []), ...namePartFaults(name)];
  return [...ofPrefix.map((fault) => `prefix part ${fault}`), ...ofName.map((fault) => `name part ${fault}`)];
}
