// What is on view is all in the address, after the #, so that every view has a link.

export const route = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** The address of a view. Empty parameters are left out. */
export function link(parameters = {}) {
  const given = Object.entries(parameters).filter(([, value]) => value != null && value !== "");
  return `#${new URLSearchParams(given)}`;
}

/** Changes the address without adding a step for the Back button. */
export const rewrite = (parameters) => history.replaceState(null, "", link(parameters));
