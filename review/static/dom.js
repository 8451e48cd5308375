// Building elements. Text only ever goes in as text.

export const byId = id => document.getElementById(id);
export const colour = name => getComputedStyle(document.body).getPropertyValue(`--${name}`);
export const rgb = parts => `rgb(${parts.join(" ")})`;
export const inkOn = ([red, green, blue]) => (0.3 * red + 0.6 * green + 0.1 * blue < 100 ? "white" : "black");
export const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const quiet = text => element("span", { className: "quiet" }, text);

export function swatch(fill) {
  const made = element("span", { className: "swatch" });
  made.style.background = fill;
  return made;
}

/** Fills a list with rows of buttons, and keeps the keyboard's place in it. */
export function fill(list, rows) {
  const buttons = () => [...list.querySelectorAll("button")];
  const at = buttons().indexOf(document.activeElement);
  list.replaceChildren(...rows.map(row => element("li", {}, ...[row].flat())));
  if (at >= 0) (buttons()[at] ?? buttons().at(-1) ?? byId("viewer")).focus();
}

/** A cleared context whose units are CSS pixels, at the screen's own resolution. */
export function cleared(canvas) {
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

/** The same function, run at most once before each repaint. */
export function beforeRepaint(draw) {
  let isDue = false;
  return () => {
    if (isDue) return;
    isDue = true;
    requestAnimationFrame(() => {
      isDue = false;
      draw();
    });
  };
}

/** As a player shows it: 0:03.20, or 1:02:03.20. */
export function clock(seconds, digits = 2) {
  const whole = Number(seconds.toFixed(digits)), minutes = Math.floor(whole / 60);
  const lead = minutes < 60 ? minutes : `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}`;
  return `${lead}:${(whole % 60).toFixed(digits).padStart(digits ? digits + 3 : 2, "0")}`;
}

let toastTimer;

export function say(text) {
  byId("toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => byId("toast").replaceChildren(), 2000 + 40 * text.length);
}

/** An object's id, and its class if it has one. */
export const labelOf = object => [object.id, object.class].filter(Boolean).join(" ");
