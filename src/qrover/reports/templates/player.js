// The play button and the slider of a replay. Each section's script is appended to this one.
const figure = document.getElementById("replay-figure");
const data = JSON.parse(document.getElementById("replay-data").textContent);

class Player {
  #button = document.getElementById("play");
  #slider = document.getElementById("time");
  #rows = [];
  #duration = 1;
  #frameRequest = 0;

  /** `drawRow(row, step)` gets a row that is interpolated at a fractional step. */
  constructor(drawRow) {
    this.drawRow = drawRow;
    this.#button.addEventListener("click", () => (this.#frameRequest ? this.pause() : this.resume()));
    this.#slider.addEventListener("input", () => {
      this.pause();
      this.#drawStep(this.#slider.valueAsNumber);
    });
    for (const element of document.querySelectorAll("[hidden]")) element.hidden = false;
  }

  /** Play `rows`, which are arrays of numbers, in `seconds`. */
  start(rows, seconds) {
    [this.#rows, this.#duration, this.#slider.max] = [rows, 1000 * seconds, rows.length - 1];
    this.#drawStep(0);
    this.resume();
  }

  pause() {
    cancelAnimationFrame(this.#frameRequest);
    this.#frameRequest = 0;
    this.#button.textContent = "Play";
  }

  resume() {
    const lastStep = this.#rows.length - 1, firstStep = this.#slider.valueAsNumber % lastStep || 0;
    let startTime;
    const drawFrame = (now) => {
      startTime ??= now;
      const step = Math.min(firstStep + (now - startTime) * lastStep / this.#duration || 0, lastStep);
      this.#drawStep(step);
      if (step < lastStep) this.#frameRequest = requestAnimationFrame(drawFrame);
      else this.pause();
    };
    this.pause();
    this.#frameRequest = requestAnimationFrame(drawFrame);
    this.#button.textContent = "Pause";
  }

  pauseIfMotionIsReduced() {
    if (matchMedia("(prefers-reduced-motion: reduce)").matches) this.pause();
  }

  #drawStep(step) {
    const index = Math.floor(step), row = this.#rows[index], next = this.#rows[index + 1] ?? row;
    this.drawRow(row.map((value, column) => value + (next[column] - value) * (step - index)), step);
    this.#slider.value = step;
  }
}
