// The dialog that chooses exports, writes them, and shows the same as a command.
import { byId, element, quiet } from "./dom.js";
import { state, video, watch } from "./state.js";
import { send } from "./sync.js";

const OPTIONS = { // Label, and what holds if it is left empty.
  keep: ["Only these ids or classes", "all, or such as 3,person"],
  class_name: ["Class of unnamed objects", "such as dog"],
  background: ["Background", "colour, image or blur"],
  lines: ["Lines", "gate=X1,Y1,X2,Y2 | …"],
  zones: ["Zones", "nest=X,Y,W,H | …"],
  scale: ["Scale", "X1,Y1,X2,Y2=50cm"],
  start: ["Clock at the first frame", "2026-05-04 09:30:00"],
  include: ["Stages", "flow,evidence"],
  ...video.amounts,
};
const LISTS = ["lines", "zones", "include"];
const form = byId("choice"), field = name => form.elements[name];
/** A kind may have an option's name. */
const tick = kind => form.querySelector(`[type=checkbox][name=${kind}]`);
const input = name => form.querySelector(`#options [name=${name}]`);

let refusal = "", isAsking = false;

function kindRow([kind, { formats, summary }]) {
  const box = element("input", { type: "checkbox", name: kind, checked: kind === "masks", disabled: kind === "masks" });
  const format = element("select", { name: `${kind}:`, ariaLabel: `Format of ${kind}`, hidden: formats.length < 2 });
  format.append(...formats.map(each => new Option(each)));
  format.oninput = () => (box.checked = true);
  return element("div", {}, element("label", {}, box, element("b", {}, kind), quiet(summary)), format);
}

function optionField([name, [label, placeholder]]) {
  const type = name in video.amounts ? "number" : "text";
  return element("label", {}, label, element("input", { type, name, placeholder: placeholder ?? "automatic", step: "any" }));
}

const applies = name => video.options[name]?.some(kind => tick(kind).checked) ?? true;

/** A space parts ids as a comma does, but not the words of a class. */
const keptIn = text => text.split(/,|(?<=(?:^|,)[\d\s]*\d)\s+(?=\d)/).map(each => each.trim()).filter(Boolean);

function readChoice() {
  const exports = Object.entries(video.kinds).filter(([kind]) => tick(kind).checked).map(([kind, { formats: [usual] }]) =>
    (field(`${kind}:`).value === usual ? kind : `${kind}:${field(`${kind}:`).value}`));
  const choice = { exports: exports.filter(spec => spec !== "masks") };
  for (const name of Object.keys(OPTIONS).filter(applies)) {
    const text = input(name).value.trim();
    if (text) choice[name] = name === "keep" ? keptIn(text) : LISTS.includes(name) ? text.split("|").map(each => each.trim()) : text;
  }
  return choice;
}

function showChoice({ exports = [], ...options }) {
  form.reset();
  tick("masks").checked = true;
  for (const [kind, format] of exports.map(spec => spec.split(":"))) {
    tick(kind).checked = true;
    if (format) field(`${kind}:`).value = format;
  }
  for (const [name, value] of Object.entries(options)) input(name).value = LISTS.includes(name) ? value.join(" | ") : value;
}

async function submit(...requests) {
  refusal = "";
  try {
    for (const request of requests) await send(...request);
  } catch (error) {
    refusal = error.message;
  }
  showOutcome();
}

function showOutcome() {
  const { command, work, export: writing } = state.server, isBusy = Boolean(writing && !writing.isOver);
  let text = "";
  if (isBusy) text = work ? "Waiting for the corrections to be applied…" : "Writing…";
  else if (writing) text = `${writing.isCurrent ? "Written" : "Written before the latest corrections"}:\n${[...writing.paths, ...writing.notes].join("\n")}`;
  const error = refusal || writing?.error;
  for (const [id, wanted] of [["written", error || text], ["command", command]]) {
    if (byId(id).textContent !== wanted) byId(id).textContent = wanted;
  }
  byId("written").classList.toggle("failed", Boolean(error));
  byId("write").ariaDisabled = isBusy;
  for (const name of Object.keys(OPTIONS)) input(name).parentElement.hidden = !applies(name);
}

export function openExports() {
  refusal = "";
  showChoice(state.server.choice);
  showOutcome();
  byId("copy").textContent = "Copy";
  byId("export").showModal();
}

export function startExports() {
  byId("kinds").append(...Object.entries(video.kinds).map(kindRow));
  byId("options").append(...Object.entries(OPTIONS).map(optionField));
  byId("folder").textContent = `to run in ${video.folder}`;
  form.onchange = () => submit(["choose", readChoice()]);
  form.onsubmit = async event => {
    event.preventDefault();
    if (isAsking || byId("write").ariaDisabled === "true") return;
    isAsking = true;
    await submit(["choose", readChoice()], ["export"]);
    isAsking = false;
  };
  byId("copy").onclick = async () => {
    await navigator.clipboard.writeText(state.server.command);
    byId("copy").textContent = "Copied";
  };
  watch(["server"], showOutcome);
}
