import { byId } from './elements.ts';

const SHOWN_MILLISECONDS = 5000;

let hiding: ReturnType<typeof setTimeout> | undefined;

export function notify(text: string): void {
  byId('notice').textContent = text;
  clearTimeout(hiding);
  hiding = setTimeout(() => byId('notice').replaceChildren(), SHOWN_MILLISECONDS);
}

export function copy(text: string, what: string): void {
  navigator.clipboard.writeText(text).then(
    () => notify(`Copied ${what}.`),
    () => notify('The browser did not allow copying.'),
  );
}
