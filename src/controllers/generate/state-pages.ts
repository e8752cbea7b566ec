// Stores the generate controller's state, whatever its size. Page 0 is the Secret `NAME-generate`, which also holds the
// key. A page that grows too large is split, and further pages are ConfigMaps that are signed with that key: RBAC could
// let the server update more Secrets only by letting it update all of them.
import { createHmac, randomBytes } from 'node:crypto';
import { tolerate } from '../../cluster/api-error.ts';
import { CONFIG_MAPS, SECRETS } from '../../cluster/core-types.ts';
import type { Session } from '../../cluster/session.ts';
import type { Resource } from '../../kube/resource.ts';
import { objectAt } from '../../values/json.ts';

// An object holds 1 MiB. Pages are smaller, since a change of one entry writes its whole page.
const MAX_PAGE_BYTES = 200_000;
const STATE_LABEL = 'thyra/state-of';

/** Each is a JSON list. */
export type PageTexts = { readonly rules: string; readonly triggers: string };

export interface StoredPages {
  readonly namespace: string;
  readonly name: string;
  readonly key: Buffer;
  /** They are sorted by number. */
  readonly pages: readonly [number: number, texts: PageTexts][];
}

interface Page<Entry> {
  readonly number: number;
  readonly entries: Set<Entry>;
  /** Its size when it was last formatted. */
  bytes: number;
}

export async function readPages({ api }: Session, namespace: string, name: string): Promise<StoredPages> {
  const data = objectAt(await api.get({ ...SECRETS, namespace, name }), 'data') as Record<string, string | undefined>;
  const key = data.key ? Buffer.from(data.key, 'base64') : randomBytes(32);
  const decode = (text?: string): string => (data.key && text ? Buffer.from(text, 'base64').toString() : '[]');
  const pages: [number, PageTexts][] = [[0, { rules: decode(data.rules), triggers: decode(data.triggers) }]];
  for (const map of await api.list({ ...CONFIG_MAPS, namespace, labelSelector: `${STATE_LABEL}=${name}` })) {
    const { rules = '', triggers = '', signature } = objectAt(map, 'data') as Record<string, string | undefined>;
    const number = Number(map.metadata?.name?.slice(name.length + 1));
    if (signature === sign(key, number, { rules, triggers })) pages.push([number, { rules, triggers }]);
  }
  return { namespace, name, key, pages: pages.sort(([a], [b]) => a - b) };
}

/** Knows which page each entry is on, and writes only the pages that have changed. */
export class StatePages<Entry> {
  readonly #session: Session;
  readonly #place: Omit<StoredPages, 'pages'>;
  readonly #format: (entries: readonly Entry[]) => PageTexts;
  readonly #pages = new Set<Page<Entry>>();
  readonly #pageOf = new Map<Entry, Page<Entry>>();
  readonly #unsaved = new Set<Page<Entry>>();
  #lastNumber = 0;
  #saving: Promise<void> = Promise.resolve();

  constructor(
    session: Session,
    { namespace, name, key }: StoredPages,
    format: (entries: readonly Entry[]) => PageTexts,
  ) {
    this.#session = session;
    this.#place = { namespace, name, key };
    this.#format = format;
  }

  /** Takes note of a page that is stored. */
  restore(number: number, entries: readonly Entry[], texts: PageTexts): void {
    this.#open(number, entries).bytes = bytesOf(texts);
  }

  /** Adds an entry to the emptiest page, or notes that it has changed. */
  put(entry: Entry): void {
    const page = this.#pageOf.get(entry) ?? [...this.#pages].reduce((a, b) => (b.bytes < a.bytes ? b : a));
    page.entries.add(entry);
    this.#pageOf.set(entry, page);
    this.#unsaved.add(page);
  }

  delete(entry: Entry): void {
    const page = this.#pageOf.get(entry);
    this.#pageOf.delete(entry);
    if (page?.entries.delete(entry)) this.#unsaved.add(page);
  }

  /** Resolves once every change so far is stored. */
  save(): Promise<void> {
    const write = (): Promise<void> => this.#writeUnsaved();
    return (this.#saving = this.#saving.then(write, write));
  }

  #open(number: number, entries: readonly Entry[]): Page<Entry> {
    const page = { number, entries: new Set(entries), bytes: 0 };
    for (const entry of entries) this.#pageOf.set(entry, page);
    this.#pages.add(page);
    this.#lastNumber = Math.max(this.#lastNumber, number);
    return page;
  }

  async #writeUnsaved(): Promise<void> {
    const writes = [...this.#unsaved].flatMap((page) => this.#fit(page));
    this.#unsaved.clear();
    // The new half of a page is written before the old half is trimmed, so a crash in between loses nothing.
    writes.sort(([a], [b]) => b.number - a.number);
    try {
      for (const [page, texts] of writes) await this.#write(page, texts);
    } catch (error) {
      for (const [page] of writes) this.#unsaved.add(page);
      throw error;
    }
  }

  /** Formats a page, and splits it until each part fits. A page that is to be deleted gets no texts. */
  #fit(page: Page<Entry>): [Page<Entry>, PageTexts | undefined][] {
    const entries = [...page.entries];
    if (entries.length === 0 && page.number > 0) {
      this.#pages.delete(page);
      return [[page, undefined]];
    }
    const texts = this.#format(entries);
    page.bytes = bytesOf(texts);
    if (page.bytes <= MAX_PAGE_BYTES || entries.length === 1) return [[page, texts]];
    const moved = entries.slice(entries.length >> 1);
    for (const entry of moved) page.entries.delete(entry);
    return [page, this.#open(this.#lastNumber + 1, moved)].flatMap((half) => this.#fit(half));
  }

  async #write({ number }: Page<Entry>, texts: PageTexts | undefined): Promise<void> {
    const { api, signal } = this.#session;
    const { namespace, name } = this.#place;
    const place =
      number === 0 ? { ...SECRETS, namespace, name } : { ...CONFIG_MAPS, namespace, name: `${name}-${number}` };
    signal.throwIfAborted();
    if (!texts) return void (await api.delete(place));
    const body = this.#bodyOf(number, place.name, texts);
    if (!(await tolerate(api.replace(place, body), 404))) await api.create({ ...place, name: undefined }, body);
  }

  #bodyOf(number: number, name: string, texts: PageTexts): Resource {
    const { key } = this.#place;
    if (number > 0) {
      const labels = { [STATE_LABEL]: this.#place.name };
      return { metadata: { name, labels }, data: { ...texts, signature: sign(key, number, texts) } };
    }
    const encode = (value: string | Buffer): string => Buffer.from(value).toString('base64');
    return {
      metadata: { name },
      data: { key: encode(key), rules: encode(texts.rules), triggers: encode(texts.triggers) },
    };
  }
}

function bytesOf({ rules, triggers }: PageTexts): number {
  return Buffer.byteLength(rules) + Buffer.byteLength(triggers);
}

function sign(key: Buffer, number: number, { rules, triggers }: PageTexts): string {
  return createHmac('sha256', key).update(`page ${number}\n${rules}\n${triggers}`).digest('base64url');
}
