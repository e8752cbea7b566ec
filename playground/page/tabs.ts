import { byId } from './elements.ts';

/** Click, arrows, Home and End, as the ARIA pattern for tabs has them. */
export function connectTabs(list: HTMLElement): void {
  const tabs = [...list.querySelectorAll('button')];
  const select = (chosen: HTMLButtonElement): void => {
    for (const tab of tabs) {
      tab.setAttribute('aria-selected', String(tab === chosen));
      tab.tabIndex = tab === chosen ? 0 : -1;
      byId(String(tab.getAttribute('aria-controls'))).hidden = tab !== chosen;
    }
    chosen.focus();
  };
  for (const [at, tab] of tabs.entries()) {
    const targets: Record<string, number> = { ArrowLeft: at - 1, ArrowRight: (at + 1) % tabs.length, Home: 0, End: -1 };
    tab.addEventListener('click', () => select(tab));
    tab.addEventListener('keydown', (event) => {
      const target = targets[event.key];
      if (target === undefined) return;
      event.preventDefault();
      select(tabs.at(target) ?? tab);
    });
  }
}
