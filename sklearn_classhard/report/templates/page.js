"use strict";

function makeSortable(table) {
  const body = table.tBodies[0];
  const headings = [...table.tHead.rows[0].cells];
  const collator = new Intl.Collator(undefined, { numeric: true });
  headings.forEach((heading, column) => {
    heading.classList.toggle("number", body.rows[0].cells[column].classList.contains("number"));
    heading.addEventListener("click", () => {
      const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      const key = (row) => row.cells[column].dataset.value ?? row.cells[column].textContent;
      const areNumbers = [...body.rows].every((row) => !Number.isNaN(Number(key(row))));
      const compare = areNumbers ? (a, b) => a - b : collator.compare;
      body.append(...[...body.rows].sort((a, b) => sign * compare(key(a), key(b))));
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    });
  });
}

function element(tag, text = "") {
  return Object.assign(document.createElement(tag), { textContent: text });
}

const GREY = "#b8bdc4";
const PALETTE = ["#d55e00", "#0072b2", "#009e73", "#e69f00", "#cc79a7", "#56b4e9", "#222222"];
const TIER_COLOURS = { easy: "#0072b2", medium: GREY, hard: "#d55e00" };

// From blue through grey to red, which colour-blind readers can tell apart.
function shade(value) {
  const end = value < 0.5 ? [0, 114, 178] : [213, 94, 0];
  const weight = Math.abs(2 * value - 1);
  return `rgb(${end.map((channel) => Math.round(195 + (channel - 195) * weight))})`;
}

// Returns each row's colour, and the entries of the legend.
function colourScheme(space, choice) {
  if (choice === "tier") {
    const present = Object.entries(TIER_COLOURS).filter(([tier]) => space.rows.some((row) => row.tier === tier));
    return [space.rows.map((row) => TIER_COLOURS[row.tier]), present];
  }
  if (choice === "class") {
    const named = space.classes.slice(0, PALETTE.length).map((label, rank) => [label, PALETTE[rank]]);
    const colours = new Map(named);
    const rest = space.classes.length > named.length ? [["easier classes", GREY]] : [];
    return [space.rows.map((row) => colours.get(row.label) ?? GREY), [...named, ...rest]];
  }
  if (choice === "hardness") {
    return [space.rows.map((row) => shade(row.hardness)), [0, 0.5, 1].map((value) => [value, shade(value)])];
  }
  const legend = [["right", shade(0)], ["unsure", shade(0.5)], ["wrong", shade(1)], ["outlined: where it is good", "none"]];
  return [space.errors[choice].map(shade), legend];
}

function makeSpace(space) {
  const [canvas, tip, legend, colour, only] = ["space", "tip", "legend", "colour", "only"].map((id) => document.getElementById(id));
  const context = canvas.getContext("2d");
  const ranges = [0, 1].map((axis) => {
    const values = space.places.map((place) => place[axis]);
    return [Math.min(...values), Math.max(...values) - Math.min(...values) || 1];
  });
  const toPixels = ([x, y]) => [
    14 + ((x - ranges[0][0]) / ranges[0][1]) * (canvas.clientWidth - 28),
    14 + (1 - (y - ranges[1][0]) / ranges[1][1]) * (canvas.clientHeight - 28),
  ];
  const easiestFirst = [...space.rows.keys()].sort((a, b) => space.rows[a].hardness - space.rows[b].hardness);
  let shown = [];
  let pixels = [];

  function dot([x, y], radius) {
    context.beginPath();
    context.arc(x, y, radius, 0, 2 * Math.PI);
  }

  function draw(hovered) {
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    context.scale(devicePixelRatio, devicePixelRatio);
    const [colours, entries] = colourScheme(space, colour.value);
    pixels = space.places.map(toPixels);
    shown = easiestFirst.filter((i) => only.value === "" || space.rows[i].label === space.classes[only.value]);
    const radius = (shown.length > 1000 ? 3 : 4) * (canvas.clientWidth < 500 ? 0.7 : 1);
    context.globalAlpha = 0.75;
    for (const i of shown) {
      context.fillStyle = colours[i];
      dot(pixels[i], radius);
      context.fill();
    }
    Object.assign(context, { globalAlpha: 1, strokeStyle: "#1c2430", lineWidth: 1.3 });
    for (const ring of space.outlines[colour.value] ?? []) {
      context.beginPath();
      ring.forEach((place) => context.lineTo(...toPixels(place)));
      context.stroke();
    }
    if (hovered !== undefined) {
      dot(pixels[hovered], radius + 3);
      context.stroke();
    }
    legend.replaceChildren(...entries.map(([name, fill]) => {
      const entry = element("span", name);
      entry.prepend(element("i"));
      entry.firstChild.style.background = fill;
      return entry;
    }));
  }

  function describe(row) {
    const lines = [element("strong", row.label), element("div", `Row ${row.row}, hardness ${row.hardness} (${row.tier})`)];
    if (row.suggested !== row.label) lines.push(element("div", `Looks like ${row.suggested}`));
    lines.push(...row.cells.map((cell, column) => element("div", `${space.columns[column]}: ${cell}`)));
    const picture = document.querySelector(".gallery .thumb")?.cloneNode();
    picture?.style.setProperty("--x", row.x);
    picture?.style.setProperty("--y", row.y);
    return picture ? [...lines, picture] : lines;
  }

  function hover({ offsetX: x, offsetY: y }) {
    const gap = (i) => Math.hypot(pixels[i][0] - x, pixels[i][1] - y);
    const nearest = shown.filter((i) => gap(i) < 20).sort((a, b) => gap(a) - gap(b))[0];
    draw(nearest);
    tip.hidden = nearest === undefined;
    if (tip.hidden) return;
    tip.replaceChildren(...describe(space.rows[nearest]));
    const beside = (at, size, room) => `${Math.max(0, at + 14 + size < room ? at + 14 : at - 14 - size)}px`;
    tip.style.left = beside(x, tip.offsetWidth, canvas.clientWidth);
    tip.style.top = beside(y, tip.offsetHeight, canvas.clientHeight);
  }

  canvas.addEventListener("pointermove", hover);
  canvas.addEventListener("pointerdown", hover);
  canvas.addEventListener("mouseleave", () => hover({ offsetX: -99, offsetY: -99 }));
  for (const control of [colour, only]) control.addEventListener("change", () => draw());
  addEventListener("resize", () => draw());
  draw();
}

document.querySelectorAll("table").forEach(makeSortable);
const space = JSON.parse(document.getElementById("data").textContent);
if (space) makeSpace(space);
