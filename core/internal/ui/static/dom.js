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

// fill replaces an element's children only if they would differ, so that focus and selected text survive.
export function fill(element, ...children) {
  const wanted = h("div", children);
  wanted.normalize();
  const [had, has] = [element.childNodes, wanted.childNodes];
  if (had.length !== has.length || [...has].some((node, i) => !node.isEqualNode(had[i]))) {
    element.replaceChildren(...has);
  }
}

// arrange gives an element exactly these children, and moves as few as it can.
export function arrange(element, children) {
  const wanted = new Set(children);
  for (const child of [...element.children]) if (!wanted.has(child)) child.remove();
  children.forEach((child, i) => {
    if (element.children[i] !== child) element.insertBefore(child, element.children[i] ?? null);
  });
}

export const byId = (id) => document.getElementById(id);
