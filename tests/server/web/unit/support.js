// What the unit tests share.

const STATIC = new URL("../../../../service/earmark/server/web/static/", import.meta.url);

/** One of the page's modules, such as "state/spans.js". */
export const load = (path) => import(new URL(path, STATIC));

export const spans = (...pairs) => pairs.map(([start, end]) => ({ start, end }));
export const pairs = (list) => list.map(({ start, end }) => [start, end]);
