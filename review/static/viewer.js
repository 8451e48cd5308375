// The frame on its canvas: zoom and pan, labels, marks and the crosshair.
import { beforeRepaint, byId, cleared, inkOn, labelOf, rgb } from "./dom.js";
import { colourOf } from "./edits.js";
import { PLACE_COLOURS, outlineOfPlace, places } from "./places.js";
import { clamp, frameAt, state, video, watch } from "./state.js";

const MOST_SCALE = 32, MARGIN = 10;
const canvas = byId("viewer"), [width, height] = video.size;
const probe = new OffscreenCanvas(1, 1).getContext("2d");
const redraw = beforeRepaint(draw);

let zoom = 1, centre = { x: width / 2, y: height / 2 };

const fitted = () => Math.min((canvas.clientWidth - 2 * MARGIN) / width, (canvas.clientHeight - 2 * MARGIN) / height);

/** Screen pixels for each source pixel. */
export const scale = () => fitted() * zoom;

export function toSource(x, y) {
  return {
    x: centre.x + (x - canvas.clientWidth / 2) / scale(),
    y: centre.y + (y - canvas.clientHeight / 2) / scale(),
  };
}

function toScreen(x, y) {
  return [canvas.clientWidth / 2 + (x - centre.x) * scale(), canvas.clientHeight / 2 + (y - centre.y) * scale()];
}

export const middle = () => ({ ...centre });

/** By source pixels. The frame never leaves the view. */
export function pan(across, down) {
  const within = (value, side, room) => {
    const half = Math.min(side, (room - 2 * MARGIN) / scale()) / 2;
    return clamp(value, half, side - half);
  };
  centre = {
    x: within(centre.x + across, width, canvas.clientWidth),
    y: within(centre.y + down, height, canvas.clientHeight),
  };
  redraw();
}

/** The place `about` stays where it is on screen. */
export function zoomBy(factor, about = state.cursor ?? centre) {
  const before = zoom;
  zoom = clamp(zoom * factor, 1, Math.max(4, MOST_SCALE / fitted()));
  pan((about.x - centre.x) * (1 - before / zoom), (about.y - centre.y) * (1 - before / zoom));
}

export function reveal({ x, y }) {
  const beyond = (offset, room) => offset - clamp(offset, -0.4 * room / scale(), 0.4 * room / scale());
  pan(beyond(x - centre.x, canvas.clientWidth), beyond(y - centre.y, canvas.clientHeight));
}

/** The object at a place or, for thin and small ones, within a few screen pixels of it. */
export function objectAt({ x, y }) {
  const objects = state.shown?.objects ?? [];
  probe.lineWidth = Math.max(1, 12 / scale());
  return objects.find(each => probe.isPointInPath(outlineOf(each), x, y, "evenodd"))
    ?? objects.find(each => probe.isPointInStroke(outlineOf(each), x, y))
    ?? null;
}

function outlineOf(object) {
  // The corners are pixels, and the line runs through their middles.
  object.path ??= new Path2D(object.outlines.map(corners => `M${corners.map(at => at + 0.5).join(" ")}z`).join(""));
  return object.path;
}

function draw() {
  const context = cleared(canvas), { shown, cursor } = state;
  byId("zoom").textContent = `${Math.round(100 * scale())}%`;
  if (!shown) return;
  const marks = [
    ...state.corrections.map(each => [each, false]),
    ...[...state.unanswered.map(each => each.correction), state.sketch].map(each => [each, true]),
  ].filter(([each, isFresh]) => each?.frame === frameAt(shown.index) && (isFresh || hasLabels()));
  context.lineCap = context.lineJoin = "round";

  context.save();
  context.translate(...toScreen(0, 0));
  context.scale(scale(), scale());
  context.imageSmoothingEnabled = scale() * width / shown.image.width < 3;
  context.imageSmoothingQuality = "high";
  context.drawImage(shown.image, 0, 0, width, height);
  const pointed = state.tool === "select" && cursor && objectAt(cursor);
  for (const object of shown.objects) {
    if (object.id === state.selected?.id) trace(context, outlineOf(object), "white", 2 / scale());
    else if (object === pointed) trace(context, outlineOf(object), rgb(object.colour), 2.5 / scale());
  }
  for (const [mark, isFresh] of marks) drawShape(context, mark, isFresh);
  const drawn = [...(hasLabels() ? places() : []), state.sketch].filter(each => each?.numbers?.length);
  for (const place of drawn) trace(context, outlineOfPlace(place), rgb(PLACE_COLOURS[place.kind]), 2 / scale());
  context.restore();

  for (const object of hasLabels() ? shown.objects : []) drawLabel(context, object);
  for (const { kind, name, numbers: top } of drawn) if (name) drawLabel(context, { id: name, top, colour: PLACE_COLOURS[kind] });
  for (const [mark] of marks) if (["point", "not"].includes(mark.kind)) drawPoint(context, mark);
  if (cursor) drawCursor(context, cursor);
}

const hasLabels = () => ["overlay", "outline"].includes(state.view);

/** With a dark rim, so that it shows on any footage. */
function trace(context, path, style, thickness) {
  for (const [strokeStyle, lineWidth] of [["#000a", 2 * thickness], [style, thickness]]) {
    Object.assign(context, { strokeStyle, lineWidth }).stroke(path);
  }
}

function drawShape(context, mark, isFresh) {
  context.save();
  context.setLineDash(isFresh ? [] : [4 / scale(), 5 / scale()]);
  if (mark.kind === "box") {
    const path = new Path2D();
    path.rect(mark.x, mark.y, mark.width, mark.height);
    trace(context, path, colourOf(mark), 1.5 / scale());
  } else if (mark.path) {
    const path = new Path2D(`M${mark.path.flat().join(" ")}l0.01 0`);
    const look = isFresh ? { globalAlpha: 0.55, lineWidth: 2 * mark.radius } : { lineWidth: 1.5 / scale() };
    Object.assign(context, look, { strokeStyle: colourOf(mark) }).stroke(path);
  }
  context.restore();
}

function drawLabel(context, object) {
  const [x, y] = toScreen(object.top[0] + 0.5, object.top[1]), text = object.isNew ? "new" : labelOf(object);
  Object.assign(context, { font: "600 12px system-ui", textAlign: "center", textBaseline: "middle" });
  const half = context.measureText(text).width / 2 + 5, top = Math.max(y - 19, toScreen(0, 0)[1]);
  const ground = object.id === state.selected?.id ? [255, 255, 255] : object.colour;
  context.fillStyle = rgb(ground);
  context.beginPath();
  context.roundRect(x - half, top, 2 * half, 17, 4);
  context.fill();
  context.fillStyle = inkOn(ground);
  context.fillText(text, x, top + 9);
}

function drawPoint(context, mark) {
  const [x, y] = toScreen(mark.x, mark.y), disc = new Path2D();
  disc.arc(x, y, 7, 0, 2 * Math.PI);
  trace(context, disc, "white", 2);
  Object.assign(context, { fillStyle: colourOf(mark) }).fill(disc);
  const sign = new Path2D(`M${x - 3.5} ${y}h7` + (mark.kind === "point" ? `M${x} ${y - 3.5}v7` : ""));
  Object.assign(context, { strokeStyle: "black", lineWidth: 1.8 }).stroke(sign);
}

function drawCursor(context, cursor) {
  const [x, y] = toScreen(cursor.x, cursor.y);
  const path = new Path2D(cursor.byKeys ? `M${x - 14} ${y}h10m8 0h10M${x} ${y - 14}v10m0 8v10` : "");
  if (["paint", "erase"].includes(state.tool)) {
    path.moveTo(x + state.radius * scale(), y);
    path.arc(x, y, state.radius * scale(), 0, 2 * Math.PI);
  }
  trace(context, path, "white", 1.5);
}

export function startViewer() {
  new ResizeObserver(() => pan(0, 0)).observe(canvas);
  watch(["shown", "corrections", "unanswered", "sketch", "cursor", "selected", "tool", "radius", "server"], redraw);
}
