// The timeline: shots, events, objects, doubt and corrections, over a span that zooms.
import { beforeRepaint, byId, cleared, clock, colour, inkOn, labelOf, rgb } from "./dom.js";
import { colourOf, selectAt } from "./edits.js";
import { goTo } from "./player.js";
import { clamp, frameAt, indexAtTime, indexOf, length, shotAt, state, update, video, watch } from "./state.js";

const GUTTER = 86, RIGHT = 12, SHORTEST_SPAN = Math.min(20, length), MOST_LANES = 14;
const ROWS = { // Top and height.
  Shots: [22, 14],
  Events: [39, 12],
  Objects: [54, 56],
  Doubt: [113, 30],
  Corrections: [146, 16],
};
const TICKS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 86400];
const canvas = byId("timeline"), redraw = beforeRepaint(draw);

let start = 0, span = length, lanes = [];

const room = () => canvas.clientWidth - GUTTER - RIGHT;
const xOf = index => GUTTER + (index - start) / span * room();
const placeAt = x => start + (x - GUTTER) / room() * span;
const indexAt = x => clamp(Math.floor(placeAt(x)), 0, length - 1);
const laneHeight = () => Math.min(18, ROWS.Objects[1] / lanes.length);

function show(newStart, newSpan = span) {
  span = clamp(newSpan, SHORTEST_SPAN, length);
  start = clamp(newStart, 0, length - span);
  redraw();
}

export function zoomTimeline(factor, about = state.index + 0.5) {
  const newSpan = clamp(span / factor, SHORTEST_SPAN, length);
  show(about - (about - start) * newSpan / span, newSpan);
}

/** Each object takes the first lane that is free, or else the one that has been taken longest. */
function arrange() {
  lanes = [];
  const end = lane => lane.at(-1).spans.at(-1)[1];
  for (const object of state.timeline.objects) {
    const free = lanes.find(lane => end(lane) < object.spans[0][0]);
    if (free) free.push(object);
    else if (lanes.length < MOST_LANES) lanes.push([object]);
    else lanes.reduce((a, b) => (end(a) <= end(b) ? a : b)).push(object);
  }
}

/** The object under the pointer, and its frame that is nearest. */
function objectAt(x, y) {
  const index = indexAt(x), slack = Math.floor(3 * span / room());
  for (const object of lanes[Math.floor((y - ROWS.Objects[0]) / laneHeight())] ?? []) {
    const hit = object.spans.find(([first, last]) => first - slack <= index && index <= last + slack);
    if (hit) return { ...object, index: clamp(index, ...hit) };
  }
  return null;
}

function correctionAt(x, y) {
  const near = each => Math.abs(xOf(indexOf(each.frame) + 0.5) - x) < 7;
  return y >= ROWS.Corrections[0] ? state.corrections.find(near) : null;
}

function draw() {
  const context = cleared(canvas), { events, swaps, doubt, doubts } = state.timeline;
  Object.assign(context, { font: "11px system-ui", textBaseline: "middle" });
  const paint = (style, ...box) => Object.assign(context, { fillStyle: style }).fillRect(...box);
  const write = (style, ...text) => Object.assign(context, { fillStyle: style }).fillText(...text);

  /** From one frame to another, with the first of the labels that fits. */
  function bar(first, last, [top, height], style, labels, ink = "black") {
    if (last + 1 < start || first > start + span) return;
    const left = Math.max(xOf(first), GUTTER), width = Math.max(xOf(last + 1) - left, 1.5);
    paint(style, left, top, width, height);
    const label = [labels].flat().find(each => width > 7 * each.length + 6);
    if (height >= 10 && label) write(ink, label, left + 4, top + height / 2 + 0.5);
  }

  for (const [name, [top, height]] of Object.entries(ROWS)) {
    write(colour("quiet"), name, 12, top + height / 2);
    paint(colour("sunken"), GUTTER, top, room(), height);
  }
  if (span < length) paint(colour("quiet"), GUTTER + start / length * room(), 166, Math.max(span / length * room(), 6), 3);
  context.beginPath();
  context.rect(GUTTER, 0, room(), canvas.clientHeight);
  context.clip();

  drawRuler(paint, write);
  [0, ...video.cuts].forEach((first, shot) => {
    bar(first, (video.cuts[shot] ?? length) - 1, ROWS.Shots, shot % 2 ? "#464b55" : "#383c44", `shot ${shot + 1}`, colour("ink"));
  });
  events.forEach(([first, last], at) => bar(first, last, ROWS.Events, "#7f93b2", `event ${at + 1}`));
  lanes.forEach((lane, at) => {
    const row = [ROWS.Objects[0] + at * laneHeight(), laneHeight() - 1];
    for (const object of lane) {
      const { id, colour: own, spans } = object;
      context.globalAlpha = state.selected && state.selected.id !== id ? 0.35 : 1;
      for (const [first, last] of spans) bar(first, last, row, rgb(own), [labelOf(object), String(id)], inkOn(own));
    }
  });
  context.globalAlpha = 1;
  for (const [first, last] of swaps) bar(first, last, [ROWS.Objects[0] - 3, 3], "white", "");

  // Each column shows its worst frame, so that a single one still shows in an hour.
  const [top, height] = ROWS.Doubt, stride = Math.ceil(span / room()), listed = new Set(doubts.slice(0, 12));
  const highest = Math.max(doubt[doubts[0]] ?? 0, 20), notice = colour("notice");
  for (let first = Math.floor(start); first < Math.min(start + span, doubt.length); first += stride) {
    const values = doubt.slice(first, first + stride), worst = Math.max(...values), tall = height * worst / highest;
    const style = values.some((_, at) => listed.has(first + at)) ? notice : "#8a6d35";
    if (worst) bar(first, first + stride - 1, [top + height - tall, tall], style, "");
  }
  const isSparse = video.cuts.length * span / length < room() / 12;
  for (const cut of video.cuts) paint("#e08a00", xOf(cut) - 0.5, ROWS.Shots[0], 1, isSparse ? 140 : ROWS.Shots[1]);
  for (const each of state.corrections) {
    const diamond = new Path2D(`M${xOf(indexOf(each.frame) + 0.5)} ${ROWS.Corrections[0] + 2}l6 6-6 6-6-6z`);
    Object.assign(context, { fillStyle: colourOf(each), strokeStyle: "black" }).fill(diamond);
    context.stroke(diamond);
  }
  const { filled = length } = state.server;
  if (filled < length && length > 1000) {
    bar(filled, length - 1, [ROWS.Events[0], 104], "#121316cc", "reading the masks…", colour("quiet"));
  }
  placePlayhead();
}

function drawRuler(paint, write) {
  const [from, to] = [start, start + span].map(index => video.times[Math.min(Math.floor(index), length - 1)]);
  const tick = TICKS.find(seconds => seconds >= (to - from) * 90 / room()) ?? (to - from) / 4;
  let last = -Infinity;
  for (let count = Math.ceil(from / tick); count * tick <= to; count++) {
    const x = xOf(indexAtTime(count * tick + 1e-3));
    if (x - last < 50) continue;
    paint(colour("quiet"), (last = x), 8, 1, 12);
    write(colour("quiet"), clock(count * tick, tick < 1 ? 1 : 0), x + 4, 12);
  }
}

function placePlayhead() {
  const playhead = byId("playhead");
  playhead.hidden = state.index + 1 <= start || state.index >= start + span;
  playhead.style.left = `${Math.max(xOf(state.index), GUTTER) - 1}px`;
  playhead.style.width = `${room() / span + 1}px`;
}

function followPlayhead() {
  const { index } = state;
  if (!state.isScrubbing && (index < start || index + 1 > start + span)) show(index - span * (state.isPlaying ? 0.05 : 0.5));
  canvas.ariaValueNow = frameAt(index);
  canvas.ariaValueText = `frame ${frameAt(index)}, ${clock(video.times[index])}, shot ${shotAt(index) + 1}`;
  placePlayhead();
}

export function startTimeline() {
  Object.assign(canvas, { ariaValueMin: frameAt(0), ariaValueMax: frameAt(length - 1) });
  let pressedAt = null;
  canvas.onpointerdown = ({ offsetX: x, offsetY: y, pointerId, button }) => {
    if (button || x < GUTTER - 8) return;
    canvas.setPointerCapture(pointerId);
    pressedAt = x;
    const correction = correctionAt(x, y);
    goTo(correction ? indexOf(correction.frame) : indexAt(x));
  };
  canvas.onpointermove = ({ offsetX: x, offsetY: y }) => {
    const index = indexAt(x), object = objectAt(x, y);
    if (pressedAt !== null && (state.isScrubbing || Math.abs(x - pressedAt) > 2)) update({ isScrubbing: true, index });
    const words = [object && `object ${labelOf(object)}`, `frame ${frameAt(index)}`, clock(video.times[index])];
    byId("pointed").textContent = words.filter(Boolean).join(" · ");
  };
  canvas.onpointerup = ({ offsetX: x, offsetY: y }) => {
    const object = pressedAt !== null && !state.isScrubbing && objectAt(x, y);
    if (object) selectAt(object.index, object.id);
  };
  canvas.onlostpointercapture = () => {
    pressedAt = null;
    update({ isScrubbing: false });
  };
  canvas.onpointerleave = () => byId("pointed").replaceChildren();
  canvas.addEventListener("wheel", event => {
    event.preventDefault();
    const isSideways = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);
    if (isSideways) show(start + (event.deltaX || event.deltaY) * span / room());
    else zoomTimeline(Math.exp(-event.deltaY / 300), placeAt(event.offsetX));
  }, { passive: false });

  new ResizeObserver(redraw).observe(canvas);
  watch(["timeline"], arrange);
  watch(["timeline", "corrections"], redraw);
  let selectedId;
  watch(["selected"], () => selectedId !== (selectedId = state.selected?.id) && redraw());
  watch(["index", "isScrubbing"], followPlayhead);
}
