"use strict";

const PLAY_MILLISECONDS = { whole: 4000, fastestStep: 60, slowestStep: 600 };

class Viewer {
  constructor(root) {
    this.stills = JSON.parse(root.querySelector("script").textContent);
    this.slider = root.querySelector("input");
    this.button = root.querySelector("button");
    this.label = root.querySelector("output");
    this.panels = root.querySelectorAll(".panel");
    this.plots = [...root.querySelectorAll(".plot")].map((plot) => ({
      area: plot.querySelector("svg"),
      cursor: plot.querySelector(".cursor"),
      first: Number(plot.dataset.first),
      length: Math.max(plot.dataset.last - plot.dataset.first, 1),
    }));

    this.slider.addEventListener("input", () => this.goTo(this.index));
    this.button.addEventListener("click", () => this.setPlaying(!this.timer));
    for (const panel of this.panels) {
      panel.querySelector(".picture").addEventListener("click", () => {
        panel.classList.toggle("enlarged");
        panel.scrollIntoView({ block: "nearest" });
      });
    }
    for (const plot of this.plots) {
      for (const type of ["pointerdown", "pointermove"]) {
        plot.area.addEventListener(type, (event) => event.buttons && this.seek(plot, event));
      }
    }
    for (const type of ["pointerdown", "focusin"]) {
      root.addEventListener(type, () => (active = this));
    }
    this.show(this.index);
  }

  get index() {
    return this.slider.valueAsNumber;
  }

  show(index) {
    this.slider.value = index;
    const { frame, label, pictures } = this.stills[this.index];
    this.label.textContent = label;
    this.slider.setAttribute("aria-valuetext", label);
    this.panels.forEach((panel, i) => {
      panel.querySelector(".own").src = (pictures[i] ?? pictures[0]).url;
      panel.querySelector(".under")?.setAttribute("src", pictures[0].url);
      panel.querySelector(".note").textContent = pictures[i]?.note ?? panel.dataset.absent;
      panel.classList.toggle("absent", !pictures[i]);
    });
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

  seek({ area, first, length }, event) {
    const box = area.getBoundingClientRect();
    const wanted = first + (length * (event.clientX - box.left)) / box.width;
    const distances = this.stills.map(({ frame }) => Math.abs(frame - wanted));
    this.goTo(distances.indexOf(Math.min(...distances)));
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

const viewers = [...document.querySelectorAll(".viewer")].map((root) => new Viewer(root));
// The one that the keys steer. Among several, none does until it is touched.
let active = viewers.length === 1 ? viewers[0] : null;

document.addEventListener("keydown", (event) => {
  if (!active || event.altKey || event.ctrlKey || event.metaKey) return;
  if (event.key === "ArrowLeft") active.goTo(active.index - 1);
  else if (event.key === "ArrowRight") active.goTo(active.index + 1);
  else if (event.key === " " && event.target !== active.button) active.setPlaying(!active.timer);
  else return;
  event.preventDefault();
});
