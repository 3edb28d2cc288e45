"use strict";
// Every label, centre and region comes from the engine's run. This script only draws them, and glides between them.
const data = JSON.parse(document.getElementById("data").textContent);
const [back, play, forward, slider, counter] = ["back", "play", "forward", "slider", "counter"].map((id) => document.getElementById(id));
const last = Number(slider.max);
const shapes = data.shapes.map((path) => new Path2D(path));
const star = new Path2D(data.star);
const cross = new Path2D("M-1-1L1 1M-1 1L1-1");
const calm = matchMedia("(prefers-reduced-motion: reduce)");
const panels = data.runs.map((run, place) => {
  const root = document.querySelectorAll(".run")[place];
  return { run, root, aside: document.querySelectorAll("aside")[place], canvas: root.querySelector("canvas") };
});
let index = 0, timer = null, gliding = 0;

const frameOf = (run, at) => run.frames[Math.min(at, run.frames.length - 1)];

// A canvas that takes positions from 0 to 1, with y upwards.
function painter(canvas) {
  const { width, height } = canvas.getBoundingClientRect();
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.lineJoin = pen.lineCap = "round";
  const pixel = ([x, y]) => [x * width, (1 - y) * height];
  const paint = (path, { fill, stroke, opacity = 1, thickness = 1, dashes = [] }) => {
    pen.globalAlpha = opacity;
    if (fill) { pen.fillStyle = fill; pen.fill(path); }
    if (stroke) { pen.strokeStyle = stroke; pen.lineWidth = thickness; pen.setLineDash(dashes); pen.stroke(path); }
  };
  return {
    zoom: Math.min(1, Math.max(0.7, width / 480)),
    line(positions, look) {
      const path = new Path2D();
      for (const position of positions) path.lineTo(...pixel(position));
      paint(path, look);
    },
    mark(shape, position, radius, look) {
      const path = new Path2D();
      path.addPath(shape, new DOMMatrix([radius, 0, 0, radius, ...pixel(position)]));
      paint(path, look);
    },
    label(text, position, offset) {
      const [x, y] = pixel(position);
      Object.assign(pen, { globalAlpha: 1, font: "bold 12px system-ui, sans-serif", fillStyle: data.ink, strokeStyle: "#fff", lineWidth: 3 });
      const corner = [Math.min(x + offset, width - pen.measureText(text).width - 1), Math.max(y - offset, 11)];
      pen.strokeText(text, ...corner);
      pen.fillText(text, ...corner);
    },
  };
}

// Where the centres are, a share `done` of the way from one frame to the next.
function centresBetween(run, from, to, done) {
  if (to.centers === null) return [];
  const start = run.scenes[from.centers ?? to.centers].centers;
  return run.scenes[to.centers].centers.map(([x, y], c) => [start[c][0] + (x - start[c][0]) * done, start[c][1] + (y - start[c][1]) * done]);
}

function drawRegions(art, run, frame, strength) {
  if (frame.labels === null) return;
  const { regions } = run.scenes[frame.labels];
  regions.forEach((polygon, c) => art.line(polygon, { fill: data.colours[c], opacity: 0.11 * strength }));
  for (const polygon of regions) art.line([...polygon, ...polygon.slice(0, 1)], { stroke: "#fff", thickness: 1.5, opacity: strength });
}

function drawUnassigned(art, run, frame) {
  const radius = run.radius * art.zoom;
  run.positions.forEach((position, row) => {
    if (frame.shades) art.mark(shapes[0], position, radius, { stroke: data.grey, thickness: 0.6 });
    const look = frame.shades ? { fill: data.ink, opacity: frame.shades[row] } : { fill: data.grey, opacity: 0.85 };
    art.mark(shapes[0], position, radius, look);
  });
}

// A dot's area is its weight. A point of no weight is a cross, and one with a filled-in value is hollow.
function drawPoints(art, run, frame, centres) {
  if (frame.labels === null) return drawUnassigned(art, run, frame);
  const { labels, switched, sizes } = run.scenes[frame.labels];
  const radius = run.radius * art.zoom;
  const sizeOf = (row) => sizes?.[row] ?? 1;
  const hollow = new Set(run.hollow);
  labels.forEach((c, row) => {
    const stressed = c === frame.largestError;
    if (sizeOf(row)) art.line([run.positions[row], centres[c]], { stroke: data.colours[c], opacity: stressed ? 0.9 : run.faint });
  });
  const ring = { stroke: data.ink, thickness: run.gap / 2 };
  for (const row of frame.kind === "assign" ? switched : []) {
    art.mark(shapes[0], run.positions[row], radius * (sizeOf(row) || 1) + run.gap * art.zoom, ring);
  }
  labels.forEach((c, row) => {
    const colour = data.colours[c];
    if (!sizeOf(row)) return art.mark(cross, run.positions[row], Math.max(radius, 3.5), { stroke: colour, thickness: 1.8 });
    const look = hollow.has(row) ? { fill: "#fff", stroke: colour, thickness: 1.4 } : { fill: colour, opacity: 0.85 };
    art.mark(shapes[c], run.positions[row], radius * sizeOf(row), look);
  });
}

function drawCentres(art, run, frame, passed, centres) {
  const size = (centres.length <= 12 ? 14 : 9) * art.zoom;
  const shown = frame.placed ?? centres.map((_, c) => c);
  for (const c of shown) {
    const trail = run.scenes.slice(0, passed + 1).map((scene) => scene.centers[c]);
    art.line([...trail, centres[c]], { stroke: data.ink, thickness: 1.4, opacity: 0.65 });
    art.mark(shapes[0], trail[0], 3, { fill: "#fff", stroke: data.ink });
  }
  for (const c of shown) {
    art.mark(star, centres[c], size, { stroke: "#fff", thickness: 4.5 });
    art.mark(star, centres[c], size, { fill: data.colours[c], stroke: data.ink, thickness: 1.3 });
    if (c === frame.leastUseful) art.mark(shapes[0], centres[c], 1.7 * size, { stroke: data.ink, thickness: 2, dashes: [4, 4] });
  }
  if (data.numbered) for (const c of shown) art.label(c, centres[c], size * 0.6);
}

function draw(before, done) {
  for (const { run, canvas } of panels) {
    const from = frameOf(run, before), to = frameOf(run, index), art = painter(canvas);
    const centres = centresBetween(run, from, to, done);
    drawRegions(art, run, from, 1 - done);
    drawRegions(art, run, to, done);
    drawPoints(art, run, to, centres);
    drawCentres(art, run, to, Math.min(from.centers ?? 0, to.centers ?? 0), centres);
  }
}

function describe({ run, root, aside, canvas }) {
  const frame = frameOf(run, index);
  root.querySelector(".heading").textContent = frame.heading;
  root.querySelector(".caption").textContent = frame.caption;
  root.querySelector(".inertia").textContent = frame.inertia ?? "none yet";
  root.querySelector(".unit").style.visibility = frame.inertia === null ? "hidden" : "visible";
  canvas.setAttribute("aria-label", frame.heading + ". " + frame.caption);
  const now = aside.querySelector(".now");
  if (!now) return;
  const marks = run.frames.slice(0, index + 1).map((passed) => passed.mark).filter(Boolean).map(([x, y]) => [x, 1 - y]);
  const [x, y] = marks.at(-1) ?? [0, 0];
  aside.querySelector(".past").setAttribute("points", marks.join(" "));
  now.setAttribute("visibility", marks.length ? "visible" : "hidden");
  now.setAttribute("cx", 100 * x + "%");
  now.setAttribute("cy", 100 * y + "%");
}

function show(at) {
  const before = index;
  slider.value = index = Math.max(0, Math.min(last, at));
  slider.setAttribute("aria-valuetext", frameOf(panels[0].run, index).heading);
  counter.textContent = index + 1 + " / " + (last + 1);
  back.setAttribute("aria-disabled", index === 0);
  forward.setAttribute("aria-disabled", index === last);
  panels.forEach(describe);
  cancelAnimationFrame(gliding);
  if (Math.abs(index - before) !== 1 || calm.matches) return draw(index, 1);
  const began = performance.now(), lasts = Math.min(800, 800 * data.seconds);
  (function glide() {
    const share = Math.min(1, (performance.now() - began) / lasts);
    draw(before, share * share * (3 - 2 * share));
    if (share < 1) gliding = requestAnimationFrame(glide);
  })();
}

function pause() {
  clearInterval(timer);
  timer = null;
  play.textContent = "Play";
}

function toggle() {
  if (timer !== null) return pause();
  const advance = () => {
    show(index === last ? 0 : index + 1);
    if (index === last) pause();
  };
  play.textContent = "Pause";
  timer = setInterval(advance, 1000 * data.seconds);
  advance();
}

function go(at) {
  pause();
  show(at);
}

back.onclick = () => go(index - 1);
forward.onclick = () => go(index + 1);
play.onclick = toggle;
slider.oninput = () => go(Number(slider.value));
const keys = { ArrowLeft: back.onclick, ArrowRight: forward.onclick, Home: () => go(0), End: () => go(last), " ": toggle };
addEventListener("keydown", (event) => {
  if (!keys[event.key] || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  keys[event.key]();
});
// Space always plays, even when a button has the focus. Some browsers press that button as the key comes up.
addEventListener("keyup", (event) => event.key === " " && event.preventDefault());
addEventListener("resize", () => show(index));
// Inside a notebook, the frame takes the page's height.
new ResizeObserver(() => {
  if (window.frameElement) requestAnimationFrame(() => { frameElement.style.height = document.body.offsetHeight + 2 + "px"; });
}).observe(document.body);
show(0);
