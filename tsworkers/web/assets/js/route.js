// Everything that says what is on screen lives in the fragment: `#workgraph=ID&step=merge&tab=inputs`.

export const route = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export const refreshNow = () => dispatchEvent(new Event("refresh"));

/** The address of a view. Empty values are left out. */
export const address = (view) =>
  `#${new URLSearchParams(Object.entries(view).filter(([, value]) => value))}`;

/** The address of a view of the workgraph on screen. */
export const within = (view) => address({ workgraph: route().workgraph, zoom: route().zoom, ...view });

/** The address of the view on screen, with some changes. */
export const changed = (changes) => address({ ...route(), ...changes });
