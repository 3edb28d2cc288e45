"use strict";
// Every label, centre and region comes from the engine's run. This script only draws them, and glides between them.
const data = JSON.parse(document.getElementById("data").textContent);
const [back, play, forward, slider, counter] = ["back", "play", "forward", "slider", "counter"].map((id) => document.getElementById(id));
const last = Number(slider.max);
const shapes = data.shapes.map((path) => new Path2D(path));
const star = new Path2D(data.star);
const calm = matchMedia("(prefers-reduced-motion: reduce)");
const panels = data.films.map((film, place) => {
  const root = document.querySelectorAll(".film")[place];
  return { film, root, canvas: root.querySelector("canvas") };
});
let index = 0, timer = null, gliding = 0;

const frameOf = (film, at) => film.frames[Math.min(at, film.frames.length - 1)];

// A canvas that takes positions from 0 to 1, with y upwards.
function easel(canvas) {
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
    line(spots, look) {
      const path = new Path2D();
      for (const spot of spots) path.lineTo(...pixel(spot));
      paint(path, look);
    },
    mark(shape, spot, radius, look) {
      const path = new Path2D();
      path.addPath(shape, new DOMMatrix([radius, 0, 0, radius, ...pixel(spot)]));
      paint(path, look);
    },
    label(text, spot, offset) {
      const [x, y] = pixel(spot);
      Object.assign(pen, { globalAlpha: 1, font: "bold 12px system-ui, sans-serif", fillStyle: data.ink, strokeStyle: "#fff", lineWidth: 3 });
      const corner = [Math.min(x + offset, width - pen.measureText(text).width - 1), Math.max(y - offset, 11)];
      pen.strokeText(text, ...corner);
      pen.fillText(text, ...corner);
    },
  };
}

// Where the centres are, a share `done` of the way from one frame to the next.
function centresBetween(film, from, to, done) {
  if (to.centers === null) return [];
  const start = film.scenes[from.centers ?? to.centers].centers;
  return film.scenes[to.centers].centers.map(([x, y], c) => [start[c][0] + (x - start[c][0]) * done, start[c][1] + (y - start[c][1]) * done]);
}

function drawRegions(art, film, frame, strength) {
  if (frame.labels === null) return;
  const { regions } = film.scenes[frame.labels];
  regions.forEach((polygon, c) => art.line(polygon, { fill: data.colours[c], opacity: 0.11 * strength }));
  for (const polygon of regions) art.line([...polygon, ...polygon.slice(0, 1)], { stroke: "#fff", thickness: 1.5, opacity: strength });
}

function drawPoints(art, film, frame, centres) {
  const radius = film.radius * art.zoom;
  if (frame.labels === null) {
    for (const spot of film.spots) art.mark(shapes[0], spot, radius, { fill: data.grey, opacity: 0.85 });
    return;
  }
  const { labels, switched } = film.scenes[frame.labels];
  labels.forEach((c, row) => art.line([film.spots[row], centres[c]], { stroke: data.colours[c], opacity: film.faint }));
  const ring = { stroke: data.ink, thickness: film.gap / 2 };
  if (frame.kind === "assign") for (const row of switched) art.mark(shapes[0], film.spots[row], radius + film.gap * art.zoom, ring);
  labels.forEach((c, row) => art.mark(shapes[c], film.spots[row], radius, { fill: data.colours[c], opacity: 0.85 }));
}

function drawCentres(art, film, passed, centres) {
  const size = (centres.length <= 12 ? 14 : 9) * art.zoom;
  centres.forEach((centre, c) => {
    const trail = film.scenes.slice(0, passed + 1).map((scene) => scene.centers[c]);
    art.line([...trail, centre], { stroke: data.ink, thickness: 1.4, opacity: 0.65 });
    art.mark(shapes[0], trail[0], 3, { fill: "#fff", stroke: data.ink });
  });
  centres.forEach((centre, c) => {
    art.mark(star, centre, size, { stroke: "#fff", thickness: 4.5 });
    art.mark(star, centre, size, { fill: data.colours[c], stroke: data.ink, thickness: 1.3 });
  });
  if (data.numbered) centres.forEach((centre, c) => art.label(c, centre, size * 0.6));
}

function draw(before, done) {
  for (const { film, canvas } of panels) {
    const from = frameOf(film, before), to = frameOf(film, index), art = easel(canvas);
    const centres = centresBetween(film, from, to, done);
    drawRegions(art, film, from, 1 - done);
    drawRegions(art, film, to, done);
    drawPoints(art, film, to, centres);
    drawCentres(art, film, Math.min(from.centers ?? 0, to.centers ?? 0), centres);
  }
}

function describe({ film, root, canvas }) {
  const frame = frameOf(film, index);
  const passed = film.scenes.slice(0, frame.labels === null ? 0 : frame.labels + 1);
  root.querySelector(".heading").textContent = frame.heading;
  root.querySelector(".caption").textContent = frame.caption;
  root.querySelector(".inertia").textContent = passed.at(-1)?.inertia ?? "none yet";
  canvas.setAttribute("aria-label", frame.heading + ". " + frame.caption);
  const now = root.querySelector(".now");
  if (!now) return;
  const marks = passed.map((scene) => scene.mark).filter(Boolean).map(([x, y]) => [x, 1 - y]);
  const [x, y] = marks.at(-1) ?? [0, 0];
  root.querySelector(".past").setAttribute("points", marks.join(" "));
  now.setAttribute("visibility", marks.length ? "visible" : "hidden");
  now.setAttribute("cx", 100 * x + "%");
  now.setAttribute("cy", 100 * y + "%");
}

function show(at) {
  const before = index;
  slider.value = index = Math.max(0, Math.min(last, at));
  slider.setAttribute("aria-valuetext", frameOf(panels[0].film, index).heading);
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
  const pressesButton = event.key === " " && event.target instanceof HTMLButtonElement;
  if (!keys[event.key] || pressesButton || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  keys[event.key]();
});
addEventListener("resize", () => show(index));
// Inside a notebook, the frame takes the page's height.
new ResizeObserver(() => {
  if (window.frameElement) requestAnimationFrame(() => { frameElement.style.height = document.body.offsetHeight + 2 + "px"; });
}).observe(document.body);
show(0);
