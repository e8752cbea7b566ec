import { parseRfc3339 } from '../../../values/time.ts';
import type { Library } from '../../library.ts';
import { Optional } from '../../values/optional.ts';
import { Handle } from '../../values/value.ts';
import {
  dns1035LabelFaults,
  dnsLabelFaults,
  dnsSubdomainFaults,
  type Faults,
  labelValueFaults,
  qualifiedNameFaults,
} from './names.ts';
import { requestUriFault } from './url.ts';

const FORMAT = 'kubernetes.NamedFormat';
const UUID = /^[\da-f]{8}(?:-?[\da-f]{4}){3}-?[\da-f]{12}$/i;
const CLOCK = /^(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:.\d+)?(?:z|[+-]\d\d:\d\d)$/;

/** The start of a generated name may end in a dash. */
function asPrefix(faults: Faults): Faults {
  return (text) => faults(text.length > 1 && text.endsWith('-') ? `${text.slice(0, -2)}a` : text);
}

function unless(holds: (text: string) => boolean, fault: string): Faults {
  return (text) => (holds(text) ? [] : [fault]);
}

function isDate(text: string): boolean {
  return parseRfc3339(`${text}T00:00:00Z`) !== undefined;
}

function isDateTime(text: string): boolean {
  const [date = '', clock = ''] = text.toLowerCase().split('t');
  return isDate(date) && CLOCK.test(clock);
}

const FORMATS = new Map(
  Object.entries<Faults>({
    dns1123Label: dnsLabelFaults,
    dns1123Subdomain: dnsSubdomainFaults,
    dns1035Label: dns1035LabelFaults,
    qualifiedName: qualifiedNameFaults,
    dns1123LabelPrefix: asPrefix(dnsLabelFaults),
    dns1123SubdomainPrefix: asPrefix(dnsSubdomainFaults),
    dns1035LabelPrefix: asPrefix(dns1035LabelFaults),
    labelValue: labelValueFaults,
    uri: (text) => [requestUriFault(text) ?? []].flat(),
    uuid: unless((text) => UUID.test(text), 'does not match the UUID format'),
    byte: unless((text) => text.length % 4 === 0 && /^[A-Za-z\d+/]+={0,2}$/.test(text), 'invalid base64'),
    date: unless(isDate, 'invalid date'),
    datetime: unless(isDateTime, 'invalid datetime'),
  }).map(([name, faults]) => [name, new Handle(FORMAT, faults)]),
);

export const formats: Library = {
  get functions() {
    return {
      ...Object.fromEntries(Array.from(FORMATS, ([name, format]) => [`format.${name}(): ${FORMAT}`, () => format])),
      [`format.named(string): optional(${FORMAT})`]: (name: string) => Optional.of(FORMATS.get(name)),
      [`<${FORMAT}>.validate(string): optional(list(string))`]: (format: Handle<Faults>, text: string) => {
        const faults = format.value(text);
        return Optional.of(faults.length > 0 ? faults : undefined);
      },
    };
  },
};
