"use strict";

const PLAY_MILLISECONDS = { whole: 4000, fastestStep: 60, slowestStep: 600 };
const LEAST_PIXELS_IN_VIEW = 100;

class Viewer {
  constructor(root) {
    this.root = root;
    this.stills = JSON.parse(root.querySelector("script").textContent);
    this.slider = root.querySelector("input");
    this.button = root.querySelector(".play");
    this.label = root.querySelector("output");
    this.panels = root.querySelectorAll(".panel");
    this.events = root.querySelectorAll(".events button");
    this.plots = [...root.querySelectorAll(".plot")].map((plot) => ({
      area: plot.querySelector(":scope > svg"),
      cursor: plot.querySelector(".cursor"),
      notice: plot.querySelector(".jump"),
      step: Number(plot.dataset.step),
      first: Number(plot.dataset.first),
      last: Number(plot.dataset.last),
      length: Math.max(plot.dataset.last - plot.dataset.first, 1),
    }));

    root.style.setProperty("--aspect", root.dataset.aspect);
    this.slider.addEventListener("input", () => this.goTo(this.index));
    this.button.addEventListener("click", () => this.setPlaying(!this.timer));
    for (const panel of this.panels) {
      panel.querySelector(".picture").addEventListener("click", () => {
        enlarge(panel.classList.contains("enlarged") ? null : panel);
      });
    }
    this.events.forEach((button, i) => {
      button.addEventListener("click", () => {
        this.goToFrame(Number(button.dataset.frame), root.querySelector(".events .jump"));
      });
      // Tab stops at only one of them, as there may be thousands.
      button.addEventListener("focus", () => {
        for (const each of this.events) each.tabIndex = each === button ? 0 : -1;
      });
      button.addEventListener("keydown", (event) => {
        const next = this.events[i + { ArrowUp: -1, ArrowDown: 1 }[event.key]];
        if (next) event.preventDefault();
        next?.focus();
      });
    });
    for (const plot of this.plots) {
      // A finger may be about to scroll, so it seeks only by a tap.
      for (const type of ["pointerdown", "pointermove"]) {
        plot.area.addEventListener(type, (event) => {
          if (event.buttons && event.pointerType === "mouse") this.seek(plot, event);
        });
      }
      plot.area.addEventListener("pointerup", (event) => {
        if (event.pointerType !== "mouse") this.seek(plot, event);
      });
    }
    // After a click with the mouse, Space plays, and does not press that button again.
    root.addEventListener("click", (event) => {
      if (event.detail && event.target.closest("button")) root.focus({ preventScroll: true });
    });
    this.show(this.index);
  }

  get index() {
    return this.slider.valueAsNumber;
  }

  /** How many pixels of its height are in the window. */
  get heightInView() {
    const { top, bottom } = this.root.getBoundingClientRect();
    return Math.min(bottom, innerHeight) - Math.max(top, 0);
  }

  show(index) {
    this.root.querySelectorAll(".jump").forEach((notice) => (notice.textContent = ""));
    this.slider.value = index;
    const { frame, label, pictures, brief } = this.stills[this.index];
    this.label.textContent = label;
    this.slider.setAttribute("aria-valuetext", label);
    this.panels.forEach((panel, i) => {
      panel.querySelector(".own").src = (pictures[i] ?? pictures[0]).url;
      panel.querySelector(".under")?.setAttribute("src", pictures[0].url);
      const absent = brief ? "not drawn for this frame" : panel.dataset.absent;
      panel.querySelector(".note").textContent = pictures[i]?.note ?? absent;
      panel.querySelector(".of-frame").replaceChildren(...(pictures[i]?.keys ?? []).map(key));
      panel.classList.toggle("absent", !pictures[i]);
    });
    for (const button of this.events) {
      button.ariaCurrent = frame >= button.dataset.first && frame <= button.dataset.last;
    }
    for (const { cursor, first, length } of this.plots) {
      for (const end of ["x1", "x2"]) {
        cursor.setAttribute(end, `${(100 * (frame - first)) / length}%`);
      }
    }
  }

  goTo(index) {
    this.setPlaying(false);
    this.show(index);
  }

  seek({ area, notice, first, last, length, step }, event) {
    const box = area.getBoundingClientRect();
    const share = Math.min(Math.max((event.clientX - box.left) / box.width, 0), 1);
    const wanted = Math.min(first + step * Math.round((share * length) / step), last);
    this.goToFrame(wanted, notice);
  }

  /** Shows the nearest frame that has pictures, and says in `notice` if that is another. */
  goToFrame(wanted, notice) {
    const distances = this.stills.map(({ frame }) => Math.abs(frame - wanted));
    this.goTo(distances.indexOf(Math.min(...distances)));
    const { frame } = this.stills[this.index];
    if (frame !== wanted) {
      notice.textContent = `Frame ${wanted} has no pictures here. Showing the nearest, ${frame}.`;
    }
  }

  setPlaying(playing) {
    const { whole, fastestStep, slowestStep } = PLAY_MILLISECONDS;
    const count = this.stills.length;
    const step = Math.min(Math.max(whole / count, fastestStep), slowestStep);
    clearInterval(this.timer);
    this.timer = playing ? setInterval(() => this.show((this.index + 1) % count), step) : null;
    this.button.textContent = playing ? "Pause" : "Play";
  }
}

function key([name, colour]) {
  const make = (className) => Object.assign(document.createElement("span"), { className });
  const [entry, swatch] = [make("key"), make("swatch")];
  swatch.style.background = `rgb(${colour})`;
  entry.append(swatch, name);
  return entry;
}

/** Enlarges one panel, or none. The one that changes stays in view. */
function enlarge(panel) {
  const before = document.querySelector(".enlarged");
  for (const each of [before, panel].filter(Boolean)) {
    each.classList.toggle("enlarged", each === panel);
    each.querySelector(".picture").setAttribute("aria-pressed", each === panel);
  }
  (panel ?? before)?.scrollIntoView({ block: "nearest" });
}

/** The viewer that the keys steer: the one with the focus while it is in view, else the most visible. */
function steered() {
  const table = document.activeElement?.closest(".table");
  if (table && table.scrollWidth > table.clientWidth && isInView(table)) return null;
  const most = Math.max(LEAST_PIXELS_IN_VIEW, ...viewers.map((viewer) => viewer.heightInView));
  const focused = viewers.find((viewer) => viewer.root.contains(document.activeElement));
  if (focused && focused.heightInView >= Math.min(most, focused.root.offsetHeight) / 2) return focused;
  return viewers.find((viewer) => viewer.heightInView === most) ?? null;
}

function isInView(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > 0 && top < innerHeight;
}

function markSteered() {
  const chosen = steered();
  for (const viewer of viewers) viewer.root.classList.toggle("steered", viewer === chosen);
}

const viewers = [...document.querySelectorAll(".viewer")].map((root) => new Viewer(root));
for (const type of ["scroll", "resize", "focusin", "focusout"]) addEventListener(type, markSteered);
markSteered();

// A slider keeps the focus when it is scrolled away, and its keys would move it unseen.
addEventListener("scroll", () => {
  const focused = document.activeElement;
  if (focused?.matches("input") && !isInView(focused)) focused.blur();
});

document.addEventListener("keydown", (event) => {
  if (event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
  if (event.key === "Escape") return enlarge(null);
  const viewer = steered();
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  const pressesButton = event.target.matches("button") && isInView(event.target);
  if (step && viewer) viewer.goTo(viewer.index + step);
  else if (event.key === " " && viewer && !pressesButton) viewer.setPlaying(!viewer.timer);
  else return;
  event.preventDefault();
});
