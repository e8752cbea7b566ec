import { byId } from './elements.ts';

/** It stays until the next key or click, or until other text is loaded. */
export function notify(text: string): void {
  byId('notice').textContent = text;
  for (const type of ['keydown', 'pointerdown']) addEventListener(type, dismissNotice, { once: true });
}

export function copy(text: string, what: string): void {
  navigator.clipboard.writeText(text).then(
    () => notify(`Copied ${what}.`),
    () => notify('The browser did not allow copying.'),
  );
}

export function dismissNotice(): void {
  byId('notice').replaceChildren();
}
