// The main chart as an SVG file that stands by itself, at the present zoom.
"use strict";

const FIGURE = { width: 640, height: 260, left: 56, top: 60, right: 24, bottom: 48, line: 18 };
const PAINT = ["display", "fill", "fill-opacity", "stroke", "stroke-width", "stroke-opacity", "stroke-dasharray", "opacity", "overflow", "vector-effect"];

/** A copy that carries the styles which the page gave it. */
function painted(node) {
  const [copy, style] = [node.cloneNode(), getComputedStyle(node)];
  copy.setAttribute("style", PAINT.map((name) => `${name}: ${style.getPropertyValue(name)}`).join(";"));
  copy.append(...[...node.children].map(painted));
  return copy;
}

function figureOf(block) {
  const { width, height, left, top, right, bottom, line } = FIGURE;
  const text = (words, x, y, more) => svg("text", { x, y, ...more }, words);
  const ticks = all(".tick", block).map(({ textContent, style }) =>
    style.left
      ? text(textContent, style.left, "100%", { dy: 16, "text-anchor": "middle" })
      : text(textContent, -8, style.top, { dy: 4, "text-anchor": "end" }),
  );
  const key = all(".readings .reading", block).filter((one) => one.querySelector("bdi").textContent).map((one, place) => {
    const fill = getComputedStyle(one.querySelector(".dash")).borderTopColor;
    return text(`— ${one.querySelector("bdi").textContent}`, left, top + height + bottom + line * (place + 0.5), { fill });
  });
  const { color, backgroundColor } = getComputedStyle(block.closest(".card"));
  const size = { width: left + width + right, height: top + height + bottom + line * key.length };
  return svg(
    "svg",
    { ...size, fill: color, "font-family": "sans-serif", "font-size": 12 },
    svg("rect", { ...size, fill: backgroundColor }),
    text(block.querySelector("h3").textContent, left, 24, { "font-size": 16, "font-weight": "bold" }),
    text([document.title, ...all(".marks-key li", block).map((mark) => mark.dataset.words)].join(" · "), left, 44),
    svg("svg", { x: left, y: top, width, height, overflow: "visible" }, ...all(".layer > svg", block).map(painted), ...ticks),
    text(DATA.unit, left + width / 2, top + height + 36, { "text-anchor": "middle" }),
    ...key,
  );
}

function startSaving(button) {
  button.addEventListener("click", () => {
    const file = new XMLSerializer().serializeToString(figureOf(button.closest(".chart")));
    const href = URL.createObjectURL(new Blob([file], { type: "image/svg+xml" }));
    Object.assign(element("a", ""), { href, download: "figure.svg" }).click();
  });
}
