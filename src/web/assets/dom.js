// Builds elements. Strings become text nodes and nothing here parses markup, so users' text stays text.

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(node.style, value);
    else if (value === true) node.setAttribute(name, "");
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  fill(node, children);
  return node;
}

/** `spec` is a tag with its classes, as in "p.quiet.small". */
export function el(spec, attributes = {}, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = filled(document.createElement(tag), attributes, children);
  node.classList.add(...classes.filter(Boolean));
  return node;
}

export function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Replaces what is in `node`. Lists are flattened; null and false are left out. */
export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
}

/** Gives a function that draws data into `node`, unless it is the data of last time. That keeps selection and focus. */
export function painter(node, draw) {
  let shown;
  return (data) => {
    const key = JSON.stringify(data);
    if (key !== shown) fill(node, draw(data));
    shown = key;
  };
}
