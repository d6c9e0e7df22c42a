// Builds elements, and brings the page in line with them. Strings reach the page only as text
// nodes and attribute values, so no key or feature name can become markup.

const UNPRINTABLE = /[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu;
const ESCAPES = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };

/** Spells out line breaks and direction marks, so that a name cannot disguise its neighbours. */
export const printable = (text) =>
  text.replace(UNPRINTABLE, (char) => ESCAPES[char] ?? `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** An element, such as `h("a.key", { href }, name)`. Children that are null or false are left out. */
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ");
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (value != null && value !== false) setAttribute(node, name, value === true ? "" : value);
  }
  for (const child of children.flat(2)) {
    if (child) node.append(typeof child === "string" ? printable(child) : child);
  }
  return node;
}

/** Makes `parent` hold what `fresh` describes, and keeps the reader's focus, selection and scrolling. */
export function update(parent, fresh) {
  const focused = document.activeElement;
  updateChildren(parent, fresh);
  if (focused !== document.activeElement) focused?.focus({ preventScroll: true });
}

function updateChildren(parent, fresh) {
  const spare = Map.groupBy(parent.childNodes, identity);
  const kept = fresh.map((node) => {
    const old = spare.get(identity(node))?.shift();
    if (old) updateNode(old, node);
    return old ?? node;
  });
  for (const old of [...spare.values()].flat()) old.remove();
  kept.forEach((node, place) => {
    if (parent.childNodes[place] !== node) parent.insertBefore(node, parent.childNodes[place] ?? null);
  });
}

const identity = (node) => `${node.nodeName} ${node.id ?? ""} ${node.dataset?.id ?? ""}`;

function updateNode(old, fresh) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
  } else if (fresh.figure) {
    old.figure = fresh.figure; // what is inside belongs to plotly
  } else {
    for (const name of old.getAttributeNames()) {
      if (!fresh.hasAttribute(name) && name !== "open") old.removeAttribute(name);
    }
    for (const { name, value } of fresh.attributes) {
      if (old.getAttribute(name) !== value) setAttribute(old, name, value);
    }
    const value = fresh.value;
    updateChildren(old, [...fresh.childNodes]);
    if (old.matches("input, select") && old !== document.activeElement) old.value = value;
  }
}

function setAttribute(node, name, value) {
  // The page's policy refuses a style attribute, and allows the same through the object model.
  if (name === "style") node.style.cssText = value;
  else node.setAttribute(name, value);
}
