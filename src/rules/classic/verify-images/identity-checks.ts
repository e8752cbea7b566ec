import { EXTENSION_NAMES, extensionId } from '../../../runtime/fulcio-extensions.ts';
import type { Identity } from '../../../runtime/image-ports.ts';
import type { Site } from '../../../runtime/site.ts';
import { hasVariables } from '../variables/syntax.ts';
import { didYouMean } from '../../../values/text/nearest.ts';
import { compileRegex } from '../../../values/text/regex.ts';
import { faultOf } from '../../cel/faults.ts';

export function checkIdentityPatterns(identity: Identity, site: Site): void {
  for (const field of ['subjectRegExp', 'issuerRegExp'] as const) {
    const pattern = identity[field];
    try {
      if (pattern && !hasVariables(pattern)) compileRegex(pattern);
    } catch (error) {
      site.at(field).error(faultOf(error));
    }
  }
}

export function checkExtensions(extensions: Readonly<Record<string, string>> | undefined, site: Site): void {
  for (const key of Object.keys(extensions ?? {}).filter((name) => !extensionId(name))) {
    site.at('additionalExtensions', key).error(`"${key}" is not a Fulcio certificate extension`, {
      onKey: true,
      fix: didYouMean(key, EXTENSION_NAMES),
    });
  }
}
