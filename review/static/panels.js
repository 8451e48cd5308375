// The text around the frame: status, hints, transport, and the lists at the side.
import { byId, clock, element, fill, labelOf, plural, quiet, rgb, swatch } from "./dom.js";
import { colourOf, nameOf, remove, select } from "./edits.js";
import { openExports } from "./exports.js";
import { PLACE_COLOURS, places, removePlace } from "./places.js";
import { SPEEDS, goTo } from "./player.js";
import { frameAt, indexOf, length, state, update, video, watch } from "./state.js";

const LISTED_DOUBTS = 12;
const HINTS = {
  select: "Click an object to merge, split or delete it. Scroll to zoom, and drag to pan.",
  point: "Click an object to keep it. In this shot, only what you keep is then masked. A right click removes.",
  not: "Click an object, or a part of a kept one, to remove it. A right click keeps.",
  box: "Drag a box around an object to keep it. In this shot, only what you keep is then masked.",
  paint: "Drag to add to the mask. The right button erases.",
  erase: "Drag to erase from the mask. The right button paints.",
  line: "Drag a line. The export crossings lists who crosses it.",
  zone: "Drag a box. The export zones lists who is in it, and for how long.",
};
const KEY_HINTS = {
  select: "Enter selects the object there.",
  point: "Enter keeps the object there.",
  not: "Enter removes what is there.",
  box: "Enter sets the first corner.",
  paint: "Enter puts the brush down.",
  erase: "Enter puts the eraser down.",
  line: "Enter sets the first end.",
  zone: "Enter sets the first corner.",
};

function showHint() {
  const { tool, cursor, sketch, isMerging, selected } = state;
  let hint = HINTS[tool];
  if (isMerging) {
    hint = `Merge object ${selected.id} into which? Click it in any frame of the shot, or press O and Enter. Escape cancels.`;
  } else if (cursor?.byKeys) {
    const next = sketch ? "Enter finishes, and Escape cancels." : KEY_HINTS[tool];
    hint = `${Math.floor(cursor.x)}, ${Math.floor(cursor.y)} · W A S D move the crosshair. ${next}`;
  }
  byId("hint").textContent = byId("hint").title = hint;
  byId("hint").classList.toggle("quiet", !isMerging);
  byId("brush").hidden = !["paint", "erase"].includes(tool);
}

function showStatus() {
  const { work, error, notes = [], choice, export: writing } = state.server, isWriting = writing && !writing.isOver;
  const following = work && `Applying your corrections${work.share ? ` · ${Math.round(100 * work.share)}%` : "…"}`;
  const rest = state.unanswered.length ? "Saving…" : isWriting ? "Writing exports…" : writing?.error ? "Export failed" : "Saved";
  Object.assign(byId("status"), { textContent: state.isLost ? "Not connected" : following || rest, title: video.file });
  byId("status").classList.toggle("busy", Boolean(work || isWriting));
  Object.assign(byId("progress"), { hidden: !work || Boolean(state.isLost), value: work?.share ?? 0 });
  const alert = state.isLost
    || (error && `${error} The page shows the result from before. Undo, or remove that correction.`)
    || (writing?.error ? `The export failed. ${writing.error}` : "");
  if (byId("alert").textContent !== alert) Object.assign(byId("alert"), { hidden: !alert, textContent: alert });
  const sentences = notes.map(note => note[0].toUpperCase() + note.slice(1));
  if (choice?.keep) sentences.push(`Exports, events and the cut-out have only ${choice.keep.join(", ")}. Change that under Export.`);
  Object.assign(byId("notes"), { hidden: !sentences.length, textContent: sentences.join(" ") });
}

function listObjects() {
  fill(byId("objects"), (state.shown?.objects ?? []).map(object => element(
    "button",
    { ariaPressed: object.id === state.selected?.id, onclick: () => select(object) },
    swatch(rgb(object.colour)),
    object.isNew ? "New object" : `Object ${labelOf(object)}`,
    quiet(`${object.area.toLocaleString("en")} px${object.isNew ? "" : ` · quality ${object.quality.toFixed(2)}`}`),
  )));
}

function listDoubts() {
  fill(byId("doubts"), state.timeline.doubts.slice(0, LISTED_DOUBTS).map(index => {
    const button = element("button", { ariaLabel: `Go to frame ${frameAt(index)}`, onclick: () => goTo(index) }, frameAt(index));
    button.dataset.index = index;
    return button;
  }));
}

function listCorrections() {
  byId("count").textContent = state.corrections.length || "";
  fill(byId("corrections"), state.corrections.toReversed().map(each => {
    const name = nameOf(each), where = `frame ${each.frame}`, index = indexOf(each.frame);
    const button = element("button", { onclick: () => goTo(index) }, swatch(colourOf(each)), name, quiet(where));
    button.dataset.index = index;
    const label = `Take back ${name}, ${where}`;
    return [button, element("button", { className: "drop", ariaLabel: label, title: label, onclick: () => remove(each) }, "✕")];
  }));
}

function listPlaces() {
  const listed = JSON.stringify(places());
  if (byId("places").dataset.listed === listed) return;
  Object.assign(byId("places").dataset, { listed });
  byId("places").parentElement.hidden = !places().length;
  fill(byId("places"), places().map(each => {
    const label = `Remove ${each.name}`;
    const name = element("button", { onclick: openExports }, swatch(rgb(PLACE_COLOURS[each.kind])), each.name);
    return [name, element("button", { className: "drop", ariaLabel: label, title: label, onclick: () => removePlace(each) }, "✕")];
  }));
}

function showPosition() {
  const { index } = state;
  if (document.activeElement !== byId("frame")) byId("frame").value = frameAt(index);
  byId("clock").textContent = `${clock(video.times[index])} / ${clock(video.times.at(-1))}${video.given.includes(frameAt(index)) ? " · given mask" : ""}`;
  for (const button of document.querySelectorAll("[data-index]")) button.ariaCurrent = Number(button.dataset.index) === index;
}

export function startPanels() {
  document.title = `${video.name} · motionmask`;
  byId("name").textContent = video.name;
  byId("facts").textContent = `${video.size.join("×")} · ${plural(length, "frame")} · ${video.preset}`;
  byId("legend").append(...Object.entries(video.legend).map(([name, fill]) =>
    element("span", { className: "key" }, swatch(rgb(fill)), name)));

  const frame = Object.assign(byId("frame"), { min: frameAt(0), max: frameAt(length - 1), step: video.step });
  frame.onchange = () => frame.value && goTo(indexOf(frame.valueAsNumber));
  frame.onblur = showPosition;
  frame.onkeydown = event => {
    if (event.key !== "Enter") return;
    event.stopPropagation();
    byId("viewer").focus();
  };

  const speed = byId("speed"), brush = byId("brush").control;
  speed.append(...SPEEDS.map(each => new Option(`${each}×`, each)));
  speed.onchange = () => update({ speed: Number(speed.value) });
  watch(["speed"], () => (speed.value = state.speed));
  brush.max = Math.max(20, Math.round(Math.max(...video.size) / 8));
  brush.oninput = () => update({ radius: brush.valueAsNumber });
  watch(["radius"], () => {
    brush.value = state.radius;
    brush.nextElementSibling.value = `${2 * state.radius} px`;
  });

  watch(["tool", "cursor", "sketch", "isMerging"], showHint);
  watch(["server", "isLost", "unanswered"], showStatus);
  watch(["shown", "selected"], listObjects);
  watch(["timeline"], listDoubts);
  watch(["corrections"], listCorrections);
  watch(["server"], listPlaces);
  watch(["index", "timeline", "corrections"], showPosition);
  watch(["isLoading"], () => (byId("viewer").ariaBusy = state.isLoading));
  watch(["index", "shown", "isScrubbing"], () => {
    byId("viewer").classList.toggle("behind", state.shown?.index !== state.index && !state.isScrubbing);
  });
}
