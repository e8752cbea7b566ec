import { byId } from './elements.ts';

/** Handles click, arrows, Home and End, as the ARIA pattern for tabs has them. Gives the function that selects a tab. */
export function connectTabs(list: HTMLElement, onSelect?: () => void): (tab: HTMLElement) => void {
  const tabs: HTMLElement[] = [...list.querySelectorAll('button')];
  const select = (chosen: HTMLElement): void => {
    for (const tab of tabs) {
      tab.ariaSelected = String(tab === chosen);
      tab.tabIndex = tab === chosen ? 0 : -1;
      byId(String(tab.getAttribute('aria-controls'))).hidden = tab !== chosen;
    }
    onSelect?.();
  };
  for (const tab of tabs) {
    tab.addEventListener('click', () => select(tab));
    tab.addEventListener('keydown', (event) => {
      const shown = tabs.filter(({ hidden }) => !hidden);
      const at = shown.indexOf(tab);
      const target = { ArrowLeft: at - 1, ArrowRight: (at + 1) % shown.length, Home: 0, End: -1 }[event.key];
      if (target === undefined) return;
      event.preventDefault();
      const next = shown.at(target) ?? tab;
      select(next);
      next.focus();
    });
  }
  return select;
}
