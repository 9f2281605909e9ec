// Replays a navigator's episodes. A frame is the robot's u, v and heading, then each person's u, v.
const SPEEDUP = 4, MAX_SECONDS = 20;
const [buttons, layers, details] = [".episode-button", ".episode", ".episode-details"]
  .map((selector) => [...figure.querySelectorAll(selector)]);
let selected = 0;

const player = new Player(([u, v, heading, ...people], step) => {
  const layer = layers[selected];
  layer.querySelector(".robot").setAttribute("transform", `translate(${u} ${v}) rotate(${heading})`);
  layer.querySelectorAll(".person").forEach((person, index) => {
    person.setAttribute("cx", people[2 * index]);
    person.setAttribute("cy", people[2 * index + 1]);
  });
  const position = `${100 * step / (data.frames[selected].length - 1) || 0}%`;
  for (const cursor of details[selected].querySelectorAll(".cursor")) {
    cursor.setAttribute("x1", position);
    cursor.setAttribute("x2", position);
  }
});

function selectEpisode(index) {
  selected = index;
  for (const elements of [buttons, layers, details]) {
    elements.forEach((element, i) => element.classList.toggle("selected", i === index));
  }
  player.start(data.frames[index], Math.min(data.durations[index] / SPEEDUP, MAX_SECONDS));
}

buttons.forEach((button, index) => button.addEventListener("click", () => selectEpisode(index)));
selectEpisode(Math.max(data.successes.indexOf(false), 0));
player.pauseIfMotionIsReduced();
