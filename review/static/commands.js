// Every command, once. Its keys, its button and the list of keys all derive from this table.
import { neighbour, stepVideo } from "./batch.js";
import { byId, element, say } from "./dom.js";
import { beginMerge, beginNaming, deleteSelected, selectNext, split, travel } from "./edits.js";
import { openExports } from "./exports.js";
import { SPEEDS, goTo, jump, togglePlay } from "./player.js";
import { clamp, frameAt, indexOf, length, state, update, video, watch } from "./state.js";
import { zoomTimeline } from "./timeline.js";
import { cancel, chooseTool, isOffered, moveCrosshair, resizeBrush, useTool } from "./tools.js";
import { zoomBy } from "./viewer.js";

const KEY_NAMES = { " ": "Space", ArrowLeft: "←", ArrowRight: "→", "=": "+", Backspace: "Delete" };
const DIRECTIONS = { W: [0, -1], A: [-1, 0], S: [0, 1], D: [1, 0] };

/** `run` is given the key. `extra` may name its button, and say when it is on or can be used. */
const command = (keys, text, run, extra = {}) => ({ keys: keys.split(" "), text, run, ...extra });
const bothWays = (key, text, run) => command(`${key} Shift+${key}`, text, pressed => run(pressed === key ? 1 : -1));
const tool = (key, name, text) =>
  command(key, text, () => chooseTool(name), { name, isOn: () => state.tool === name, can: () => isOffered(name) });
const view = (key, name, text) => command(key, text, () => update({ view: name }), { name, isOn: () => state.view === name });
const step = by => () => goTo(state.index + by);
const hasSelection = () => Boolean(state.selected);

function goToDoubt(direction) {
  const { doubts } = state.timeline;
  if (!doubts.length) return say("No frame is in doubt.");
  const at = doubts.indexOf(state.index), rank = at < 0 ? 0 : (at + direction + doubts.length) % doubts.length;
  goTo(doubts[rank]);
  say(`Least sure, ${rank + 1} of ${doubts.length}: frame ${frameAt(doubts[rank])}.`);
}

function changeSpeed(by) {
  update({ speed: SPEEDS[clamp(SPEEDS.indexOf(state.speed) + by, 0, SPEEDS.length - 1)] });
}

const GROUPS = {
  "Move in time": [
    command("Space", "Play or pause", togglePlay, { name: "play", isOn: () => state.isPlaying }),
    command(", .", "Slower, faster", key => changeSpeed(key === "." ? 1 : -1)),
    command("←", "Previous frame", step(-1), { name: "back" }),
    command("→", "Next frame", step(1), { name: "forward" }),
    command("Shift+← Shift+→", "Ten frames", key => step(key === "Shift+←" ? -10 : 10)()),
    command("Home End", "First frame, last frame", key => goTo(key === "Home" ? 0 : length - 1)),
    command("G", "Go to a frame by its number", () => byId("frame").select()),
    bothWays("U", "Next, previous least sure frame", goToDoubt),
    bothWays("C", "Next, previous cut", by => jump(video.cuts, by, "cut")),
    bothWays("N", "Next, previous event", by => jump(state.timeline.events.map(([first]) => first), by, "event")),
    bothWays("Y", "Next, previous likely swap of ids", by => jump(state.timeline.swaps.map(([first]) => first), by, "likely swap")),
    bothWays("J", "Next, previous correction", by => jump(state.corrections.map(each => indexOf(each.frame)), by, "correction")),
  ],
  Look: [
    view("1", "overlay", "Overlay"),
    view("2", "outline", "Outline"),
    view("3", "cutout", "Cut-out"),
    view("4", "source", "Source"),
    command("+", "Zoom in", () => zoomBy(1.5), { name: "zoomIn" }),
    command("-", "Zoom out", () => zoomBy(1 / 1.5), { name: "zoomOut" }),
    command("0", "Fit the frame", () => zoomBy(1e-6), { name: "fit" }),
    command("Z", "Shorter span of the timeline", () => zoomTimeline(2), { name: "narrow" }),
    command("Shift+Z", "Longer span of the timeline", () => zoomTimeline(0.5), { name: "widen" }),
  ],
  Correct: [
    tool("V", "select", "Select"),
    tool("K", "point", "Keep an object"),
    tool("R", "not", "Remove an object or a part"),
    tool("B", "box", "Keep by a box"),
    tool("P", "paint", "Paint"),
    tool("E", "erase", "Erase"),
    command("[ ]", "Smaller, larger brush", key => resizeBrush(key === "]" ? 1.25 : 0.8)),
    command("W A S D", "Move the crosshair. The view follows it.", key => moveCrosshair(...DIRECTIONS[key], false)),
    command("Shift+W Shift+A Shift+S Shift+D", "The same, finely", key => moveCrosshair(...DIRECTIONS[key.at(-1)], true)),
    command("Enter", "Use the tool there. Again to finish a box or stroke.", useTool, { isOnce: true }),
    command("Escape", "Cancel, or deselect", cancel),
  ],
  Objects: [
    bothWays("O", "Select the next, previous object", selectNext),
    command("H", "Name its class", beginNaming, { name: "name", can: hasSelection }),
    command("M", "Merge it into another", beginMerge, { name: "merge", can: hasSelection, isOn: () => state.isMerging }),
    command("T", "Split it: a new id from this frame on", split, { name: "split", can: hasSelection }),
    command("Delete", "Delete it from its shot", deleteSelected, { name: "delete", can: hasSelection }),
  ],
  Measure: [tool("L", "line", "Draw a line to count at"), tool("I", "zone", "Draw a zone")],
  Review: [
    command("Ctrl+Z", "Undo", () => travel("undo"), { name: "undo", can: () => state.server.canUndo }),
    command("Ctrl+Shift+Z Ctrl+Y", "Redo", () => travel("redo"), { name: "redo", can: () => state.server.canRedo }),
    command("PageUp", "Previous video", () => stepVideo(-1), { name: "previousVideo", can: () => neighbour(-1) !== undefined }),
    command("PageDown", "Next video", () => stepVideo(1), { name: "nextVideo", can: () => neighbour(1) !== undefined }),
    command("X", "Export", openExports, { name: "export" }),
    command("?", "List the keys", () => byId("keys").showModal(), { name: "keys" }),
  ],
};
const COMMANDS = Object.values(GROUPS).flat();

function keyOf(event) {
  const key = KEY_NAMES[event.key] ?? (event.key.length === 1 ? event.key.toUpperCase() : event.key);
  // Signs and digits need Shift or AltGr on some keyboards.
  if (/^[\d,.+\-[\]?]$/.test(key) && event.ctrlKey <= event.altKey && !event.metaKey) return key;
  const held = { Ctrl: event.ctrlKey || event.metaKey, Alt: event.altKey, Shift: event.shiftKey };
  return [...Object.keys(held).filter(name => held[name]), key].join("+");
}

/** Whether the control that has the focus needs this key itself. */
function isTaken(target, key) {
  if (target.matches("[type=number]")) return key !== "Escape";
  if (target.matches("select, [type=range]")) return /^(Space|Enter|←|→|Home|End)$/.test(key);
  return target.matches("button") && /^(Space|Enter)$/.test(key);
}

function onKey(event) {
  const key = keyOf(event), found = COMMANDS.find(each => each.keys.includes(key));
  if (!found || document.querySelector("dialog[open]") || isTaken(event.target, key)) return;
  event.preventDefault();
  if (found.isOnce && event.repeat) return;
  const { cursor, tool } = state;
  found.run(key);
  // Enter must then reach the frame, and not a button.
  if (cursor !== state.cursor || tool !== state.tool) byId("viewer").focus();
}

function listKeys() {
  const row = ({ keys, text }) => [
    element("dt", {}, ...keys.map(key => element("kbd", {}, key))),
    element("dd", {}, text),
  ];
  byId("key-list").append(...Object.entries(GROUPS).map(([title, commands]) =>
    element("section", {}, element("h2", {}, title), element("dl", {}, ...commands.flatMap(row)))));
}

export function startCommands() {
  listKeys();
  document.onkeydown = onKey;
  for (const button of document.querySelectorAll("[data-command]")) {
    const { keys: [key], text, run, isOn, can } = COMMANDS.find(each => each.name === button.dataset.command);
    Object.assign(button, { title: `${text} (${key})`, ariaKeyShortcuts: key, onclick: () => run(key) });
    watch(["tool", "view", "isPlaying", "selected", "isMerging", "server"], () => {
      if (isOn) button.ariaPressed = isOn();
      if (can) button.ariaDisabled = !can();
    });
  }
  // A click leaves the focus on the frame, so that Space plays and does not press the button again.
  document.onmousedown = event => {
    if (!event.target.closest("button") || event.target.closest("dialog")) return;
    event.preventDefault();
    byId("viewer").focus();
  };
}
