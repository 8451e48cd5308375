// Following the server: its progress, its result and its timeline.
import { ServerLost, get, post } from "./api.js";
import { refresh } from "./player.js";
import { length, state, update } from "./state.js";

const BUSY_POLL = 200, IDLE_POLL = 2000, TIMELINE_POLL = 1500; // Milliseconds.

let queue = Promise.resolve(), timer, timelineOf = {};

/** Requests go one by one, so that edits keep their order and no old state overtakes a new one. */
function inTurn(ask) {
  const done = queue.then(async () => {
    try {
      const before = state.corrections;
      await accept(await ask());
      return [before, state.corrections];
    } catch (error) {
      if (error instanceof ServerLost) update({ isLost: error.message });
      throw error;
    } finally {
      const { work, filled, export: writing } = state.server;
      const isBusy = work || filled < length || (writing && !writing.isOver);
      clearTimeout(timer);
      timer = setTimeout(poll, isBusy && !state.isLost ? BUSY_POLL : IDLE_POLL);
    }
  });
  queue = done.catch(() => {});
  return done;
}

async function accept({ corrections = state.corrections, ...server }) {
  const before = state.server, choice = JSON.stringify(server.choice);
  update({ server, corrections, isLost: false });
  const differs = field => JSON.stringify(before[field]) !== JSON.stringify(server[field]);
  if (["result", "revision", "answers", "error", "choice"].some(differs)) refresh();

  const wanted = `${server.result} ${server.filled} ${choice}`;
  const isDue = server.filled === length || (server.filled && !(Date.now() - timelineOf.at < TIMELINE_POLL));
  if (isDue && wanted !== timelineOf.what) {
    update({ timeline: await get("timeline") });
    timelineOf = { what: wanted, at: Date.now() };
  }
}

export const poll = () => inTurn(() => get("state", { known: state.server.revision ?? -1 })).catch(() => {});

/** Resolves to the corrections before and after. */
export const send = (name, body) => inTurn(() => post(name, body));
