import { formatJson } from '../../values/json/text.ts';
import type { Json } from '../../values/json.ts';

const MAX_SHOWN_VALUE = 200;

export function formatValue(value: Json | undefined): string {
  const text = value === undefined ? 'nothing' : formatJson(value);
  return text.length > MAX_SHOWN_VALUE ? `${text.slice(0, MAX_SHOWN_VALUE)}…` : text;
}
