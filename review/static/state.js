// What the page knows. An `index` counts the frames taken, and a `frame` is the source's number.
import { video } from "./api.js";

export { video };
export const length = video.times.length;

export const state = {
  index: 0,
  isPlaying: false,
  isScrubbing: false,
  isLoading: false,
  speed: 1,
  view: "overlay",
  shown: null, // The picture on screen, with its index and objects.
  tool: "select",
  radius: Math.max(1, Math.round(Math.max(...video.size) / 80)),
  cursor: null, // In source pixels. `byKeys` draws it as a crosshair.
  sketch: null, // The box or stroke that is being drawn.
  unanswered: [], // Marks that the picture does not show yet.
  selected: null, // An object's id and colour, with a place that names it.
  isMerging: false,
  server: {},
  corrections: [],
  timeline: { events: [], objects: [], swaps: [], doubt: [], doubts: [] },
  isLost: false,
};

const watchers = [];

/** Calls `react` now, and whenever one of these fields changes. */
export function watch(fields, react) {
  watchers.push({ fields, react });
  react();
}

export function update(changes) {
  const changed = Object.keys(changes).filter(field => state[field] !== changes[field]);
  Object.assign(state, changes);
  for (const { fields, react } of watchers) {
    if (fields.some(field => changed.includes(field))) react();
  }
}

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const frameAt = index => video.first + index * video.step;
export const indexOf = frame => Math.round((frame - video.first) / video.step);
export const shotAt = index => video.cuts.filter(cut => cut <= index).length;

/** The last frame that has appeared by then. */
export function indexAtTime(seconds) {
  let low = 0, high = length - 1;
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (video.times[middle] <= seconds) low = middle;
    else high = middle - 1;
  }
  return low;
}
