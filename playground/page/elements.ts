type Child = Node | string | false | undefined;

/** Strings become text nodes. Nothing on the page is made from markup. */
export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className: string,
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter((child): child is Node | string => Boolean(child)));
  return node;
}

export function button(className: string, label: string, action: () => void): HTMLButtonElement {
  const node = element('button', className, label);
  node.addEventListener('click', action);
  return node;
}

export function byId<Type extends HTMLElement>(id: string): Type {
  return document.getElementById(id) as Type;
}
