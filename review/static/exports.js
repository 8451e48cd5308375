// The dialog that chooses exports, writes them, and shows the same as a command.
import { byId, element, quiet } from "./dom.js";
import { state, video, watch } from "./state.js";
import { send } from "./sync.js";

const OPTIONS = { // Label, and what holds if it is left empty.
  keep: video.hasClasses ? ["Only these ids or classes", "all, or such as 3,person"] : ["Only these ids", "all, or such as 1,3"],
  background: ["Background", "colour, image or blur"],
  ...video.amounts,
};
const form = byId("choice"), field = name => form.elements[name];

let refusal = "";

function kindRow([kind, { formats, summary }]) {
  const box = element("input", { type: "checkbox", name: kind, checked: kind === "masks", disabled: kind === "masks" });
  const format = element("select", { name: `${kind}:`, ariaLabel: `Format of ${kind}`, hidden: formats.length < 2 });
  format.append(...formats.map(each => new Option(each)));
  format.oninput = () => (box.checked = true);
  return element("div", {}, element("label", {}, box, element("b", {}, kind), quiet(summary)), format);
}

function optionField([name, [label, placeholder]]) {
  const type = ["keep", "background"].includes(name) ? "text" : "number";
  return element("label", {}, label, element("input", { type, name, placeholder: placeholder ?? "automatic", step: "any" }));
}

const applies = name => video.options[name]?.some(kind => field(kind).checked) ?? true;

/** A space parts ids as a comma does, but not the words of a class. */
const keptIn = text => text.split(/,|(?<=(?:^|,)[\d\s]*\d)\s+(?=\d)/).map(each => each.trim()).filter(Boolean);

function readChoice() {
  const exports = Object.entries(video.kinds).filter(([kind]) => field(kind).checked).map(([kind, { formats: [usual] }]) =>
    (field(`${kind}:`).value === usual ? kind : `${kind}:${field(`${kind}:`).value}`));
  const choice = { exports: exports.filter(spec => spec !== "masks") };
  for (const name of Object.keys(OPTIONS).filter(applies)) {
    const text = field(name).value.trim();
    if (text) choice[name] = name === "keep" ? keptIn(text) : text;
  }
  return choice;
}

function showChoice({ exports = [], ...options }) {
  form.reset();
  field("masks").checked = true;
  for (const [kind, format] of exports.map(spec => spec.split(":"))) {
    field(kind).checked = true;
    if (format) field(`${kind}:`).value = format;
  }
  for (const [name, value] of Object.entries(options)) field(name).value = value;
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
  for (const name of Object.keys(OPTIONS)) field(name).parentElement.hidden = !applies(name);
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
  form.onsubmit = event => {
    event.preventDefault();
    submit(["choose", readChoice()], ["export"]);
  };
  byId("copy").onclick = async () => {
    await navigator.clipboard.writeText(state.server.command);
    byId("copy").textContent = "Copied";
  };
  watch(["server"], showOutcome);
}
