import { startBatch } from "./batch.js";
import { startCommands } from "./commands.js";
import { byId } from "./dom.js";
import { startEdits } from "./edits.js";
import { startExports } from "./exports.js";
import { startPanels } from "./panels.js";
import { startPlayer } from "./player.js";
import { clamp, frameAt, indexOf, length, state, update, watch } from "./state.js";
import { poll } from "./sync.js";
import { startTimeline } from "./timeline.js";
import { startTools } from "./tools.js";
import { startViewer } from "./viewer.js";

const REST = 150; // Milliseconds. Browsers limit how often the address may change.

/** The address keeps the frame over a reload. The token leaves it, since a cookie has that now. */
function keepPlace() {
  update({ index: clamp(indexOf(Number(location.hash.slice(1)) || 0), 0, length - 1) });
  let timer;
  const write = () => history.replaceState(null, "", `${location.pathname}#${frameAt(state.index)}`);
  write();
  watch(["index"], () => {
    clearTimeout(timer);
    timer = setTimeout(write, REST);
  });
}

keepPlace();
await poll();
startPlayer();
startEdits();
startViewer();
startTools();
startTimeline();
startPanels();
startExports();
startBatch();
startCommands();
byId("viewer").focus();
