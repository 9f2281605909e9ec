// Replays recorded poses. reports/replay.py defines the data format.
const [map, grid, episodeLayer, fullPath, drivenPath, robot, description] = [
  "map", "grid", "episode", "full-path", "driven-path", "robot", "description",
].map((id) => document.getElementById(id));
const STEPS_PER_SECOND = 30, MAX_SECONDS = 12, RING_PIXELS = 5, TAP_PIXELS = 12;

const compressed = new Blob([Uint8Array.from(atob(data.deltas), (char) => char.charCodeAt(0))]);
const stream = compressed.stream().pipeThrough(new DecompressionStream("deflate"));
const deltas = new Int8Array(await new Response(stream).arrayBuffer());

let nextOffset = 0;
const episodes = data.episodes.map((row) => {
  const [x, y, heading, poseCount, outcomeIndex, stepCount, length, shortest, hasNoise] = row;
  const [outcome, color] = data.outcomes[outcomeIndex], offset = nextOffset;
  nextOffset += poseCount;
  const isSuccess = outcomeIndex === 0;
  return {
    x, y, heading, offset, poseCount, outcome, isSuccess, color, stepCount, length, shortest, hasNoise,
  };
});
const successes = episodes.filter((episode) => episode.isSuccess);
const rings = episodes.slice(data.gridEpisodeCount)
  .map((episode) => ({ episode, pose: decodePoses(episode).at(-1) }));
let poses = [];

/** Return [u, v, heading] for each step: metres in the grid frame, and degrees. */
function decodePoses({ x, y, heading, offset, poseCount }) {
  const stride = deltas.length / 3;
  return Array.from({ length: poseCount }, (_, step) => {
    x += deltas[offset + step];
    y += deltas[stride + offset + step];
    heading += deltas[2 * stride + offset + step];
    return [x * data.unit, y * data.unit, heading * 360 / 256];
  });
}

function findMax(items, getKey) {
  return items.reduce((a, b) => (getKey(b) > getKey(a) ? b : a), items[0]);
}

function formatPosition(u, v) {
  const [x, y, yaw] = data.frame, cos = Math.cos(yaw), sin = Math.sin(yaw);
  return `(${(x + u * cos - v * sin).toFixed(2)}, ${(y + u * sin + v * cos).toFixed(2)})`;
}

function describeEpisode({ outcome, isSuccess, hasNoise, stepCount, length, shortest }) {
  const formatLength = (metres) => `${metres.toFixed(1)}\u00a0m`;
  const start = `From ${formatPosition(...poses[0])}${hasNoise ? ", with noise," : ""} it ${outcome}`;
  if (isSuccess) {
    return `${start} in ${stepCount} steps. It drives ${formatLength(length)}; ` +
      `the shortest possible is ${formatLength(shortest)}.`;
  }
  const end = length ? ` at ${formatPosition(...poses.at(-1))}, after ${formatLength(length)}` : "";
  return `${start}${end}. The shortest possible path to the goal is ${formatLength(shortest)}.`;
}

function formatPoints(points) {
  return points.map(([x, y]) => `${x},${y}`).join(" ");
}

const player = new Player((pose, step) => {
  robot.setAttribute("transform", `translate(${pose[0]} ${pose[1]}) rotate(${pose[2]})`);
  drivenPath.setAttribute("points", formatPoints([...poses.slice(0, Math.floor(step) + 1), pose]));
});

function replayEpisode(episode) {
  poses = decodePoses(episode);
  description.textContent = describeEpisode(episode);
  episodeLayer.setAttribute("visibility", "visible");
  episodeLayer.setAttribute("color", episode.color);
  fullPath.setAttribute("points", formatPoints(poses));
  player.start(poses, Math.min(poses.length / STEPS_PER_SECOND, MAX_SECONDS));
}

/** Return the episode for a button's label. Among failures of one kind, that is the longest. */
function findEpisode(label) {
  if (label === "Farthest start") return findMax(successes, ({ shortest }) => shortest);
  if (label === "Largest detour") return findMax(successes, (e) => e.length - e.shortest);
  return findMax(episodes.filter(({ outcome }) => outcome === label), ({ length }) => length);
}

map.addEventListener("click", (event) => {
  const toScreen = grid.getScreenCTM();
  const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(toScreen.inverse());
  const getDistance = (u, v) => Math.hypot(u - x, v - y);
  const getStartDistance = (episode) => getDistance(episode.x * data.unit, episode.y * data.unit);
  const nearest = findMax(episodes, (episode) => -getStartDistance(episode));
  const ring = findMax(rings, ({ pose }) => -getDistance(...pose));
  const pixelSize = 1 / Math.hypot(toScreen.a, toScreen.b);
  if (ring && getDistance(...ring.pose) < RING_PIXELS * pixelSize) {
    replayEpisode(ring.episode);
  } else if (getStartDistance(nearest) < Math.max(1.5 * data.startSpacing, TAP_PIXELS * pixelSize)) {
    replayEpisode(nearest);
  } else {
    player.pause();
    description.textContent = `The robot cannot start at ${formatPosition(x, y)}: it does not ` +
      "fit there, or has no path to the goal. Click in the colored area.";
  }
});
for (const button of document.querySelectorAll("[data-replay]")) {
  button.addEventListener("click", () => {
    replayEpisode(findEpisode(button.dataset.replay));
    figure.scrollIntoView({ block: "start" });
  });
}

figure.classList.add("interactive");
const failure = !document.querySelector(".summary.good") && document.querySelector(".cause button");
replayEpisode(findEpisode(failure ? failure.dataset.replay : "Farthest start") ?? episodes[0]);
player.pauseIfMotionIsReduced();
