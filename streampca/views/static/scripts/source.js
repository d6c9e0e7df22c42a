// Where the page's documents come from: a worker, or the report's own file (see document.py).

const PATIENCE_MS = 10_000;

const embedded = document.querySelector("#documents");
const packed = embedded && new Map(JSON.parse(embedded.textContent));

export const live = !embedded;

/** The text of a document, or null if there is none. It throws if the worker does not answer. */
export async function readText(kind, name = "") {
  if (packed) return packed.has(`${kind}/${name}`) ? unpack(packed.get(`${kind}/${name}`)) : null;
  const address = `page/${kind}?${new URLSearchParams({ name })}`;
  const response = await fetch(address, { signal: AbortSignal.timeout(PATIENCE_MS) });
  if (!response.ok) throw new Error(`${address} answered ${response.status}`);
  return response.text();
}

export const read = async (kind, name) => JSON.parse(await readText(kind, name));

function unpack(base64) {
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length).map((_, place) => binary.charCodeAt(place));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}
