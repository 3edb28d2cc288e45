"use strict";
// Every label, centre and region comes from the engine's run. This script only draws them, and glides between them.
// player.py writes the data. A frame takes its centres from one scene and its labels from the same or the one before.
const data = JSON.parse(document.getElementById("data").textContent);
const [back, play, forward, slider, counter] = ["back", "play", "forward", "slider", "counter"].map((id) => document.getElementById(id));
const last = Number(slider.max);
const shapes = data.shapes.map((path) => new Path2D(path));
const star = new Path2D(data.star);
const cross = new Path2D("M-1-1L1 1M-1 1L1-1");
const reducedMotion = matchMedia("(prefers-reduced-motion: reduce)");
const panels = data.runs.map((run, place) => {
  const root = document.querySelectorAll(".run")[place];
  return { run, root, aside: document.querySelectorAll("aside")[place], canvas: root.querySelector("canvas") };
});
let index = 0, timer = null, glideRequest = 0;

// A shorter run stays on its last frame.
const frameOf = (run, at) => run.frames[Math.min(at, run.frames.length - 1)];

// Clears a canvas, and returns functions that draw on it. They take positions from 0 to 1, with y upwards.
function painter(canvas) {
  const { width, height } = canvas.getBoundingClientRect();
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.lineJoin = context.lineCap = "round";
  const pixel = ([x, y]) => [x * width, (1 - y) * height];
  const render = (path, { fill, stroke, opacity = 1, thickness = 1, dashes = [] }) => {
    context.globalAlpha = opacity;
    if (fill) { context.fillStyle = fill; context.fill(path); }
    if (stroke) { context.strokeStyle = stroke; context.lineWidth = thickness; context.setLineDash(dashes); context.stroke(path); }
  };
  return {
    zoom: Math.min(1, Math.max(0.7, width / 480)), // marks shrink on a small screen
    line(positions, style) {
      const path = new Path2D();
      for (const position of positions) path.lineTo(...pixel(position));
      render(path, style);
    },
    mark(shape, position, radius, style) {
      const path = new Path2D();
      path.addPath(shape, new DOMMatrix([radius, 0, 0, radius, ...pixel(position)]));
      render(path, style);
    },
    label(text, position, offset) {
      const [x, y] = pixel(position);
      Object.assign(context, { globalAlpha: 1, font: "bold 12px system-ui, sans-serif", fillStyle: data.ink, strokeStyle: "#fff", lineWidth: 3 });
      const corner = [Math.min(x + offset, width - context.measureText(text).width - 1), Math.max(y - offset, 11)];
      context.strokeText(text, ...corner);
      context.fillText(text, ...corner);
    },
  };
}

// Where the centres are between two frames. `progress` runs from 0 to 1.
function centresBetween(run, from, to, progress) {
  if (to.centerScene === null) return [];
  const start = run.scenes[from.centerScene ?? to.centerScene].centers;
  return run.scenes[to.centerScene].centers.map(([x, y], c) => [start[c][0] + (x - start[c][0]) * progress, start[c][1] + (y - start[c][1]) * progress]);
}

function drawRegions(paint, run, frame, fade) {
  if (frame.labelScene === null) return;
  const { regions } = run.scenes[frame.labelScene];
  regions.forEach((polygon, c) => paint.line(polygon, { fill: data.colours[c], opacity: 0.11 * fade }));
  for (const polygon of regions) paint.line([...polygon, ...polygon.slice(0, 1)], { stroke: "#fff", thickness: 1.5, opacity: fade });
}

function drawUnassigned(paint, run, frame) {
  const radius = run.radius * paint.zoom;
  run.positions.forEach((position, row) => {
    if (frame.shades) paint.mark(shapes[0], position, radius, { stroke: data.grey, thickness: 0.6 });
    const style = frame.shades ? { fill: data.ink, opacity: frame.shades[row] } : { fill: data.grey, opacity: 0.85 };
    paint.mark(shapes[0], position, radius, style);
  });
}

// A dot's area is its weight. A point of no weight is a cross, and one with a filled-in value is hollow.
function drawPoints(paint, run, frame, centres) {
  if (frame.labelScene === null) return drawUnassigned(paint, run, frame);
  const { labels, switched, sizes } = run.scenes[frame.labelScene];
  const radius = run.radius * paint.zoom;
  const sizeOf = (row) => sizes?.[row] ?? 1;
  const hollow = new Set(run.hollow);
  labels.forEach((c, row) => {
    const highlighted = c === frame.largestError;
    if (sizeOf(row)) paint.line([run.positions[row], centres[c]], { stroke: data.colours[c], opacity: highlighted ? 0.9 : run.lineOpacity });
  });
  const ring = { stroke: data.ink, thickness: run.ringGap / 2 };
  for (const row of frame.kind === "assign" ? switched : []) {
    paint.mark(shapes[0], run.positions[row], radius * (sizeOf(row) || 1) + run.ringGap * paint.zoom, ring);
  }
  labels.forEach((c, row) => {
    const colour = data.colours[c];
    if (!sizeOf(row)) return paint.mark(cross, run.positions[row], Math.max(radius, 3.5), { stroke: colour, thickness: 1.8 });
    const style = hollow.has(row) ? { fill: "#fff", stroke: colour, thickness: 1.4 } : { fill: colour, opacity: 0.85 };
    paint.mark(shapes[c], run.positions[row], radius * sizeOf(row), style);
  });
}

// Each star, and its trail from the start through the scenes up to `lastScene`.
function drawCentres(paint, run, frame, lastScene, centres) {
  const size = (centres.length <= 12 ? 14 : 9) * paint.zoom;
  const shown = frame.placed ?? centres.map((_, c) => c);
  for (const c of shown) {
    const trail = run.scenes.slice(0, lastScene + 1).map((scene) => scene.centers[c]);
    paint.line([...trail, centres[c]], { stroke: data.ink, thickness: 1.4, opacity: 0.65 });
    paint.mark(shapes[0], trail[0], 3, { fill: "#fff", stroke: data.ink });
  }
  for (const c of shown) {
    paint.mark(star, centres[c], size, { stroke: "#fff", thickness: 4.5 });
    paint.mark(star, centres[c], size, { fill: data.colours[c], stroke: data.ink, thickness: 1.3 });
    if (c === frame.leastUseful) paint.mark(shapes[0], centres[c], 1.7 * size, { stroke: data.ink, thickness: 2, dashes: [4, 4] });
  }
  if (data.numbered) for (const c of shown) paint.label(c, centres[c], size * 0.6);
}

// The pictures on the way from the frame `before` to the current one.
function draw(before, progress) {
  for (const { run, canvas } of panels) {
    const from = frameOf(run, before), to = frameOf(run, index), paint = painter(canvas);
    const centres = centresBetween(run, from, to, progress);
    drawRegions(paint, run, from, 1 - progress);
    drawRegions(paint, run, to, progress);
    drawPoints(paint, run, to, centres);
    drawCentres(paint, run, to, Math.min(from.centerScene ?? 0, to.centerScene ?? 0), centres);
  }
}

// The current frame's texts, and its place on the curve of the inertia.
function describe({ run, root, aside, canvas }) {
  const frame = frameOf(run, index);
  root.querySelector(".heading").textContent = frame.heading;
  root.querySelector(".caption").textContent = frame.caption;
  root.querySelector(".inertia").textContent = frame.inertia ?? "none yet";
  root.querySelector(".unit").style.visibility = frame.inertia === null ? "hidden" : "visible";
  canvas.setAttribute("aria-label", frame.heading + ". " + frame.caption);
  const now = aside.querySelector(".now");
  if (!now) return;
  const curve = run.frames.slice(0, index + 1).map((earlier) => earlier.curvePoint).filter(Boolean).map(([x, y]) => [x, 1 - y]);
  const [x, y] = curve.at(-1) ?? [0, 0];
  aside.querySelector(".past").setAttribute("points", curve.join(" "));
  now.setAttribute("visibility", curve.length ? "visible" : "hidden");
  now.setAttribute("cx", 100 * x + "%");
  now.setAttribute("cy", 100 * y + "%");
}

// Goes to a frame: gliding if it is the next or the one before, and otherwise at once.
function show(at) {
  const before = index;
  slider.value = index = Math.max(0, Math.min(last, at));
  slider.setAttribute("aria-valuetext", frameOf(panels[0].run, index).heading);
  counter.textContent = index + 1 + " / " + (last + 1);
  back.setAttribute("aria-disabled", index === 0);
  forward.setAttribute("aria-disabled", index === last);
  panels.forEach(describe);
  cancelAnimationFrame(glideRequest);
  if (Math.abs(index - before) !== 1 || reducedMotion.matches) return draw(index, 1);
  const began = performance.now(), duration = Math.min(800, 800 * data.seconds);
  (function glide() {
    const share = Math.min(1, (performance.now() - began) / duration);
    draw(before, share * share * (3 - 2 * share)); // smoothstep
    if (share < 1) glideRequest = requestAnimationFrame(glide);
  })();
}

function pause() {
  clearTimeout(timer);
  timer = null;
  play.textContent = "Play";
}

function toggle() {
  if (timer !== null) return pause();
  const advance = () => {
    show(index === last ? 0 : index + 1);
    if (index === last) pause();
    else timer = setTimeout(advance, 1000 * data.seconds * data.durations[index]);
  };
  play.textContent = "Pause";
  advance();
}

function pauseAt(at) {
  pause();
  show(at);
}

back.onclick = () => pauseAt(index - 1);
forward.onclick = () => pauseAt(index + 1);
play.onclick = toggle;
slider.oninput = () => pauseAt(Number(slider.value));
const keys = { ArrowLeft: back.onclick, ArrowRight: forward.onclick, Home: () => pauseAt(0), End: () => pauseAt(last), " ": toggle };
addEventListener("keydown", (event) => {
  if (!keys[event.key] || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  keys[event.key]();
});
// Space always plays, even when a button has the focus. Some browsers press that button as the key comes up.
addEventListener("keyup", (event) => event.key === " " && event.preventDefault());
addEventListener("resize", () => show(index));
// Inside a notebook, the iframe takes the page's height.
new ResizeObserver(() => {
  if (window.frameElement) requestAnimationFrame(() => { frameElement.style.height = document.body.offsetHeight + 2 + "px"; });
}).observe(document.body);
show(0);
