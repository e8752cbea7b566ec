import { byId } from './elements.ts';

/** It stays until the next key or click. */
export function notify(text: string): void {
  byId('notice').textContent = text;
  for (const type of ['keydown', 'pointerdown']) addEventListener(type, dismiss, { once: true });
}

export function copy(text: string, what: string): void {
  navigator.clipboard.writeText(text).then(
    () => notify(`Copied ${what}.`),
    () => notify('The browser did not allow copying.'),
  );
}

function dismiss(): void {
  byId('notice').replaceChildren();
}
