// Making and unmaking corrections, and selecting the objects that id edits act on.
import { byId, colour, say } from "./dom.js";
import { goTo, refresh } from "./player.js";
import { frameAt, indexOf, shotAt, state, update, watch } from "./state.js";
import { send } from "./sync.js";

const KINDS = {
  point: ["Keep", "keep"],
  box: ["Box", "keep"],
  paint: ["Paint", "keep"],
  mask: ["Mask", "keep"],
  not: ["Remove", "remove"],
  erase: ["Erase", "remove"],
  delete: ["Delete id", "second"],
  merge: ["Merge ids", "second"],
  split: ["Split id", "second"],
  name: ["Name", "second"],
};

export const nameOf = correction => [KINDS[correction.kind][0], correction.name].filter(Boolean).join(" ");
export const colourOf = correction => colour(KINDS[correction.kind][1]);

export async function add(correction) {
  const mark = { correction, isSaved: false };
  update({ unanswered: [...state.unanswered, mark] });
  await send("add", correction).catch(error => {
    update({ unanswered: state.unanswered.filter(each => each !== mark) });
    say(error.message);
  });
  mark.isSaved = true;
  if (state.isPlaying) update({ unanswered: [] });
  refresh();
}

export const remove = correction => send("remove", correction).catch(error => say(error.message));

/** "undo" or "redo". It goes to the frame that changes, or the user would see nothing happen. */
export async function travel(direction) {
  const steps = await send(direction).catch(error => say(error.message));
  if (!steps) return;
  const [shorter, longer] = steps.sort((a, b) => a.length - b.length);
  const changed = longer.find((each, at) => JSON.stringify(each) !== JSON.stringify(shorter[at]));
  if (!changed) return;
  goTo(indexOf(changed.frame));
  say(`${direction === "undo" ? "Undone" : "Redone"}: ${nameOf(changed)}, frame ${changed.frame}.`);
}

/** An object of the frame on screen, or null. It ends a merge that has begun. */
export function select(object) {
  if (object?.isNew) return say("It gets its id once the correction is applied to the whole shot.");
  const chosen = object && { id: object.id, colour: object.colour, place: placeOf(object) };
  if (!state.isMerging) return update({ selected: chosen });
  if (!chosen || chosen.id === state.selected.id) return say("Choose another object, or press Escape.");
  const from = state.selected.place;
  if (shotAt(indexOf(from.frame)) !== shotAt(state.shown.index)) return say("Only objects of one shot can merge.");
  add({ kind: "merge", ...from, into: chosen.place });
  say(`Object ${state.selected.id} becomes part of object ${chosen.id}.`);
  update({ selected: null, isMerging: false });
}

export function selectNext(direction) {
  const objects = state.shown.objects.filter(each => !each.isNew);
  if (!objects.length) return say("This frame has no objects.");
  const current = objects.findIndex(each => each.id === (state.isMerging && state.cursor?.on || state.selected?.id));
  const object = objects.at(current < 0 ? Math.min(direction, 0) : (current + direction) % objects.length);
  const [x, y] = object.inside;
  update({ cursor: { x: x + 0.5, y: y + 0.5, byKeys: true, on: object.id } });
  if (!state.isMerging) select(object);
}

let awaited = null;

/** Selects an id as soon as that frame is on screen. */
export function selectAt(index, id) {
  awaited = { index, id };
  goTo(index);
  followSelection();
}

export function beginMerge() {
  if (selection()) update({ isMerging: !state.isMerging, tool: "select", sketch: null });
}

export function beginNaming() {
  if (!selection()) return;
  const { id, place } = state.selected, form = byId("class");
  byId("naming-title").textContent = `Name object ${id}`;
  byId("classes").replaceChildren(...[...new Set(state.server.classes)].map(name => new Option(name)));
  form.onsubmit = event => {
    event.preventDefault();
    add({ kind: "name", ...place, name: form.elements.name.value });
    byId("naming").close();
  };
  byId("naming").showModal();
  form.elements.name.select(); // The last name is offered again.
}

export function split() {
  if (!selection()) return;
  const { id, place } = state.selected, frame = frameAt(state.index);
  const first = state.timeline.objects.find(each => each.id === id)?.spans[0][0];
  if (place.frame !== frame) return say(`Object ${id} is not in this frame.`);
  if (first === state.index) return say(`Object ${id} begins here. Go to the first frame that should have a new id.`);
  editId("split", `Object ${id} gets a new id from frame ${frame} on.`);
}

export function deleteSelected() {
  if (selection()) editId("delete", `Object ${state.selected.id} is deleted.`);
}

function editId(kind, message) {
  add({ kind, ...state.selected.place });
  update({ selected: null, isMerging: false });
  say(message);
}

function selection() {
  if (!state.selected) say("Select an object first: click it, or press O.");
  return state.selected;
}

function placeOf({ inside: [x, y] }) {
  return { frame: frameAt(state.shown.index), x, y };
}

function followSelection() {
  const find = id => state.shown?.objects.find(each => each.id === id && !each.isNew);
  if (awaited && awaited.index !== state.index) awaited = null;
  if (awaited && awaited.index === state.shown?.index) {
    const object = find(awaited.id);
    awaited = null;
    if (object) select(object);
  }
  const object = find(state.selected?.id);
  if (object) update({ selected: { ...state.selected, place: placeOf(object) } });
}

export function startEdits() {
  let result;
  watch(["shown"], followSelection);
  watch(["server"], () => {
    // Another result may give the same id to another object.
    if (result !== state.server.result) update({ selected: null, isMerging: false });
    result = state.server.result;
  });
}
