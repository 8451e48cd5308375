// Stepping through the videos of a batch.
import { post } from "./api.js";
import { byId, say } from "./dom.js";
import { video } from "./state.js";
import { poll } from "./sync.js";

async function open(number) {
  await poll(); // It waits its turn, so every correction is saved first.
  say(`Opening ${video.videos[number].name}…`);
  try {
    await post("open", { video: number });
    location.replace(location.pathname);
  } catch (error) {
    byId("videos").value = video.number;
    say(error.message);
  }
}

/** The nearest one in this direction that has a result. */
export function neighbour(direction) {
  const numbers = [...video.videos.keys()].filter(each => !video.videos[each].error);
  return numbers[numbers.indexOf(video.number) + direction];
}

export function stepVideo(direction) {
  const number = neighbour(direction);
  if (number === undefined) say(`There is no ${direction > 0 ? "next" : "previous"} video.`);
  else open(number);
}

export function startBatch() {
  byId("batch").hidden = !video.videos.length;
  byId("videos").append(...video.videos.map(({ name, error, quality }, number) =>
    new Option(`${error ? "failed" : quality.toFixed(2)} · ${name}`, number)));
  byId("videos").value = video.number;
  byId("videos").onchange = event => open(Number(event.target.value));
}
