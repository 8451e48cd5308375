// The lines and zones that exports measure with. They are part of the choice of exports.
import { say } from "./dom.js";
import { state } from "./state.js";
import { send } from "./sync.js";

const KINDS = { line: { option: "lines", export: "crossings" }, zone: { option: "zones", export: "zones" } };

export const PLACE_COLOURS = { line: [255, 225, 60], zone: [110, 225, 255] };
export const isPlace = kind => kind in KINDS;

/** Each with its name and numbers. A zone that is a picture has none. */
export function places() {
  return Object.entries(KINDS).flatMap(([kind, { option }]) => (state.server.choice?.[option] ?? []).map(text => {
    const [name, value] = text.split(/=(.*)/), numbers = value.split(/[\s,;]+/).filter(Boolean).map(Number);
    return { kind, name, text, numbers: numbers.some(Number.isNaN) ? [] : numbers };
  }));
}

export function outlineOfPlace({ kind, numbers }) {
  if (kind === "line" || numbers.length > 4) return new Path2D(`M${numbers.join(" ")}z`);
  const path = new Path2D();
  if (numbers.length) path.rect(...numbers);
  return path;
}

/** Under the first free name, and with the export that measures it. */
export async function addPlace({ kind, numbers }) {
  const { option, export: wanted } = KINDS[kind], { exports = [], [option]: others = [], ...rest } = state.server.choice;
  let number = 1;
  while (places().some(({ name }) => name === `${kind}${number}`)) number += 1;
  const choice = { ...rest, exports: [...new Set([...exports, wanted])], [option]: [...others, `${kind}${number}=${numbers}`] };
  await send("choose", choice).then(
    () => say(`Added ${kind}${number}. Export writes its ${wanted}, and lets you rename it.`),
    error => say(error.message),
  );
}

/** With the last one, its export goes too. */
export function removePlace({ kind, text }) {
  const { option, export: wanted } = KINDS[kind], { exports = [], [option]: all, ...rest } = state.server.choice;
  const others = all.filter(each => each !== text);
  const choice = { ...rest, exports: exports.filter(each => others.length || each !== wanted), [option]: others };
  return send("choose", choice).catch(error => say(error.message));
}
