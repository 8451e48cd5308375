// Which frame is on screen: loading it, stepping, jumping and playing.
import { ServerLost, get } from "./api.js";
import { say } from "./dom.js";
import { clamp, frameAt, indexAtTime, length, state, update, video, watch } from "./state.js";

export const SPEEDS = [0.25, 0.5, 1, 2, 4, 8, 16];
const LONGEST_WAIT = 1; // Seconds. A pause in the recording is not sat through.

let isStale = false, playback = null;

async function load(index, draft) {
  const { picture, objects } = await get("picture", { frame: frameAt(index), view: state.view, draft });
  const image = Object.assign(new Image(), { src: picture });
  await image.decode();
  return { index, image, objects };
}

function complain(error) {
  if (!(error instanceof ServerLost)) say(error.message);
}

/** One request at a time, and always for the latest wish, so that scrubbing builds no queue. */
export async function refresh() {
  isStale = true;
  if (state.isLoading || state.isPlaying) return;
  update({ isLoading: true });
  while (isStale && !state.isPlaying) {
    isStale = false;
    const answered = state.unanswered.filter(mark => mark.isSaved);
    try {
      const shown = await load(state.index, state.isScrubbing);
      update({ shown, unanswered: state.unanswered.filter(mark => !answered.includes(mark)) });
    } catch (error) {
      complain(error);
    }
  }
  update({ isLoading: false });
}

export function goTo(index) {
  update({ index: clamp(index, 0, length - 1), isPlaying: false });
}

/** To the nearest of these indices that lies ahead (1) or behind (-1). */
export function jump(indices, direction, noun) {
  const beyond = indices.filter(index => (index - state.index) * direction > 0).sort((a, b) => a - b);
  if (beyond.length) goTo(beyond.at(direction > 0 ? 0 : -1));
  else say(`No ${direction > 0 ? "later" : "earlier"} ${noun}.`);
}

export function togglePlay() {
  const restarts = !state.isPlaying && state.index === length - 1;
  update({ isPlaying: !state.isPlaying, index: restarts ? 0 : state.index });
}

/** By the clock, leaving frames out if the server cannot keep up. */
async function play() {
  const own = (playback = {}), now = () => performance.now() / 1000;
  let due = now();
  while (playback === own && state.index < length - 1) {
    const time = video.times[state.index], late = clamp(now() - due, 0, LONGEST_WAIT);
    const index = Math.max(state.index + 1, indexAtTime(time + late * state.speed));
    due = Math.max(due, now() - LONGEST_WAIT) + Math.min((video.times[index] - time) / state.speed, LONGEST_WAIT);
    const shown = await load(index, true).catch(complain);
    if (!shown) break;
    if (due > now()) await new Promise(wake => setTimeout(wake, 1000 * (due - now())));
    if (playback === own) update({ index, shown });
  }
  if (playback === own) update({ isPlaying: false });
}

export function startPlayer() {
  watch(["isPlaying"], () => (state.isPlaying ? play() : (playback = null)));
  watch(["index", "view", "isPlaying", "isScrubbing"], refresh);
}
