// Redraws in place, so that focus, selected text and scrolling survive. Nothing that is redrawn may have a listener.

/** @type {(old: Node, fresh: Node) => boolean} */
const isSame = (old, fresh) => old.nodeName === fresh.nodeName && keyOf(old) === keyOf(fresh);

/** @type {(node: Node) => string | null} */
const keyOf = (node) => (node instanceof Element ? node.getAttribute("data-key") : null);

/** @type {(parent: Element, wanted: Node[]) => void} */
export function morph(parent, wanted) {
  const spare = [...parent.childNodes];
  const kept = wanted.map((fresh) => {
    const at = spare.findIndex((old) => isSame(old, fresh));
    return at < 0 ? fresh : update(spare.splice(at, 1)[0], fresh);
  });
  spare.forEach((node) => node.remove());
  kept.forEach((node, index) => parent.childNodes[index] === node || parent.insertBefore(node, parent.childNodes[index] ?? null));
}

/** @type {(old: Node, fresh: Node) => Node} */
function update(old, fresh) {
  if (old instanceof Element && fresh instanceof Element) {
    for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    morph(old, [...fresh.childNodes]);
  } else if (old.nodeValue !== fresh.nodeValue) {
    old.nodeValue = fresh.nodeValue;
  }
  return old;
}
