// The tools. The pointer and the keyboard's crosshair drive the same three steps.
import { byId, say } from "./dom.js";
import { add, select } from "./edits.js";
import { addPlace, isPlace } from "./places.js";
import { clamp, frameAt, state, update, video, watch } from "./state.js";
import { middle, objectAt, pan, reveal, scale, toSource, zoomBy } from "./viewer.js";

const MOST_VERTICES = 10_000;
const canvas = byId("viewer"), [width, height] = video.size;
const OPPOSITE = { point: "not", not: "point", paint: "erase", erase: "paint" };

let corner = null; // Where the box, line or zone began.

const isInside = ({ x, y }) => x >= 0 && y >= 0 && x < width && y < height;
const tenths = value => Math.round(10 * value) / 10;

function begin(place, kind) {
  update({ isPlaying: false });
  if (kind === "select") return select(objectAt(place));
  const frame = frameAt(state.index), x = tenths(place.x), y = tenths(place.y);
  if (!isPlace(kind) && video.given.includes(frame)) {
    say("This frame has your own --mask, and comes out as given.");
  } else if (kind === "box" || isPlace(kind)) {
    corner = place;
    update({ sketch: { kind, frame } });
    extend(place);
  } else if (kind === "paint" || kind === "erase") {
    update({ sketch: { kind, frame, radius: state.radius, path: [[x, y]] } });
  } else if (isInside({ x, y })) {
    add({ kind, frame, x, y });
  }
}

function extend(place) {
  const { sketch } = state;
  if (sketch?.kind === "line") {
    update({ sketch: { ...sketch, numbers: [corner.x, corner.y, place.x, place.y].map(Math.round) } });
  } else if (["box", "zone"].includes(sketch?.kind)) {
    const [[x, right], [y, bottom]] = [["x", width], ["y", height]].map(([axis, side]) =>
      [corner, place].map(each => Math.round(clamp(each[axis], 0, side))).sort((a, b) => a - b));
    const box = { x, y, width: right - x, height: bottom - y };
    update({ sketch: { ...sketch, ...(sketch.kind === "box" ? box : { numbers: Object.values(box) }) } });
  } else if (sketch && sketch.path.length < MOST_VERTICES) {
    const [x, y] = sketch.path.at(-1);
    if (Math.hypot(place.x - x, place.y - y) * scale() < 2) return;
    update({ sketch: { ...sketch, path: [...sketch.path, [tenths(place.x), tenths(place.y)]] } });
  }
}

function finish() {
  const { sketch } = state;
  update({ sketch: null });
  if (isPlace(sketch?.kind)) {
    addPlace(sketch);
  } else if (sketch?.kind === "box") {
    if (Math.min(sketch.width, sketch.height) >= 2) add(sketch);
    else say("Draw the box from one corner of the object to the opposite one.");
  } else if (sketch?.path.some(([x, y]) => isInside({ x, y }))) {
    add(sketch);
  }
}

export const isOffered = tool => video.takesMarks || tool === "select" || isPlace(tool);

export function chooseTool(tool) {
  if (!isOffered(tool)) return say(`Preset ${video.preset} takes no points, boxes or strokes.`);
  update({ tool, sketch: null, isMerging: false });
}

export function resizeBrush(factor) {
  const radius = factor > 1 ? Math.ceil(state.radius * factor) : Math.floor(state.radius * factor);
  update({ radius: clamp(radius, 1, Number(byId("brush").control.max)) });
}

/** A step is the same on screen at any zoom, and a fine one is a source pixel or less. */
export function moveCrosshair(across, down, isFine) {
  const from = state.cursor ?? middle(), step = isFine ? Math.min(1, 4 / scale()) : 16 / scale();
  const x = clamp(from.x + across * step, 0, width - 0.1), y = clamp(from.y + down * step, 0, height - 0.1);
  update({ cursor: { x, y, byKeys: true } });
  extend(state.cursor);
}

export function useTool() {
  if (state.sketch) finish();
  else if (state.cursor) begin(state.cursor, state.tool);
  else moveCrosshair(0, 0);
}

export function cancel() {
  if (state.sketch) update({ sketch: null });
  else if (state.isMerging) update({ isMerging: false });
  else update({ selected: null, cursor: null });
  canvas.focus();
}

export function startTools() {
  const placeOf = event => toSource(event.offsetX, event.offsetY);
  let drag = null; // A press that pans, or selects if it stays in place.

  canvas.onpointerdown = event => {
    canvas.setPointerCapture(event.pointerId);
    const isOpposite = event.button === 2 || event.altKey;
    if (event.button === 1 || state.tool === "select") drag = { held: placeOf(event), x: event.x, y: event.y };
    else begin(placeOf(event), (isOpposite && OPPOSITE[state.tool]) || state.tool);
  };
  canvas.onpointermove = event => {
    if (drag && (drag.hasMoved ||= Math.hypot(event.x - drag.x, event.y - drag.y) > 4)) {
      pan(drag.held.x - placeOf(event).x, drag.held.y - placeOf(event).y);
    }
    update({ cursor: placeOf(event) });
    if (event.buttons) extend(placeOf(event));
  };
  canvas.onpointerup = event => {
    if (drag && !drag.hasMoved && event.button === 0) begin(placeOf(event), "select");
    drag = null;
    finish();
  };
  canvas.onpointercancel = () => update({ sketch: (drag = null) });
  canvas.onpointerleave = () => state.cursor?.byKeys || update({ cursor: null });
  canvas.oncontextmenu = event => event.preventDefault();
  canvas.addEventListener("wheel", event => {
    event.preventDefault();
    zoomBy(Math.exp(-event.deltaY / (event.ctrlKey ? 100 : 400)), placeOf(event));
  }, { passive: false });

  watch(["index"], () => update({ sketch: null }));
  watch(["cursor"], () => state.cursor?.byKeys && reveal(state.cursor));
  watch(["tool"], () => (canvas.style.cursor = state.tool === "select" ? "default" : "crosshair"));
}
