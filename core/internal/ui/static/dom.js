// Builds and updates elements. Strings only ever become text nodes, never markup.

const SVG = "http://www.w3.org/2000/svg";

// h("p.note", {title: "..."}, "text", child) makes an element. The attributes are optional.
export function h(spec, ...rest) {
  const [tag, ...classes] = spec.split(".");
  const element = tag.startsWith("svg:") ? document.createElementNS(SVG, tag.slice(4)) : document.createElement(tag);
  element.classList.add(...classes);
  if (rest[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(rest.shift())) element.setAttribute(name, value);
  }
  element.append(...present(rest));
  return element;
}

const present = (children) => [children].flat(Infinity).filter(Boolean);

// fill gives an element these children, but changes only what differs, so that focus and selected text survive.
export function fill(element, ...children) {
  patch(element, h("div", children));
}

function patch(element, model) {
  const wanted = [...model.childNodes];
  for (const [i, node] of wanted.entries()) {
    const had = element.childNodes[i];
    if (!had) element.append(node);
    else if (had.cloneNode().isEqualNode(node.cloneNode())) patch(had, node);
    else had.replaceWith(node);
  }
  while (element.childNodes.length > wanted.length) element.lastChild.remove();
}

// arrange gives an element exactly these children, and keeps the focus on one that moves.
export function arrange(element, children) {
  const [wanted, focused] = [new Set(children), document.activeElement];
  for (const child of [...element.children]) if (!wanted.has(child)) child.remove();
  for (const [i, child] of children.entries()) {
    if (element.children[i] !== child) element.insertBefore(child, element.children[i] ?? null);
  }
  if (focused !== document.activeElement) focused?.focus({ preventScroll: true });
}

export const byId = (id) => document.getElementById(id);
