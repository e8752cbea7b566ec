/** Text for XML or HTML, between tags or in a quoted attribute. XML has no way to write most control characters. */
export function escapeMarkup(text: string): string {
  return text
    .replace(/[^\t\n\r\P{Cc}]|\p{Cs}|[\uFFFE\uFFFF]/gu, '\uFFFD')
    .replace(/[&<>"'\n]/g, (character) => `&#${character.charCodeAt(0)};`);
}
