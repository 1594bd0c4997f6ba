// A button with `data-save-image="svg"` or `"png"` saves the figure beside it, with its caption, as it looks on the page.
import { chartShapes, lettering, shape } from "./chart-shapes.js";

const PNG_SCALE = 2;
const MARGIN = 14;
const DASHES = { dashed: "6 3", dotted: "2 2" };

// Stylesheets mix colours into color(srgb …), which few programs besides browsers can read.
const plain = (look) => look.replace(/color\(srgb ([^)]+)\)/, (_, shares) => `rgb(${shares.split(" ").map((share) => Math.round(255 * share))})`);

// A file sees no stylesheet, so each shape takes its looks along as attributes.
function pictureShapes(svg) {
  const copy = svg.cloneNode(true);
  const copies = copy.querySelectorAll("*");
  svg.querySelectorAll("*").forEach((original, number) => {
    const style = getComputedStyle(original);
    for (const name of ["fill", "stroke", "stroke-width", "font-size", "font-weight"]) {
      copies[number].setAttribute(name, plain(style.getPropertyValue(name)));
    }
  });
  return [...copy.children];
}

function labelShapes(label) {
  const { color, fontSize, fontWeight } = getComputedStyle(label);
  const swatch = label.querySelector(".swatch");
  const shapes = linesOf(label.lastChild).map(({ text, box }) => {
    return lettering(text, { x: box.x, y: box.y + box.height / 2, fill: color, "font-size": fontSize, "font-weight": fontWeight });
  });
  if (!swatch) return shapes;
  const { left, right, y, height } = swatch.getBoundingClientRect();
  const stroke = getComputedStyle(swatch).borderTopColor;
  const look = { stroke, "stroke-width": height, "stroke-dasharray": DASHES[swatch.classList[1]] };
  return [shape("path", { d: `M${left},${y + height / 2}H${right}`, ...look }), ...shapes];
}

/** The lines into which the page has wrapped a piece of text, each with the box of its first letter. */
function linesOf(node) {
  const text = node.firstChild ?? node;
  const range = new Range();
  const lines = [];
  for (let at = 0; at < text.length; at += 1) {
    range.setStart(text, at);
    range.setEnd(text, at + 1);
    const box = range.getBoundingClientRect();
    if (!lines.length || box.y > lines.at(-1).box.y + box.height / 2) lines.push({ text: "", box });
    lines.at(-1).text += text.data[at];
  }
  return lines;
}

function svgOf(figure) {
  const box = figure.getBoundingClientRect();
  const [width, height] = [box.width + 2 * MARGIN, box.height + 2 * MARGIN].map(Math.ceil);
  const plot = figure.querySelector("rho-chart, svg");
  const place = plot.getBoundingClientRect();
  const shapes = plot.matches("svg") ? pictureShapes(plot) : chartShapes(plot);
  return shape(
    "svg",
    { width, height, viewBox: `0 0 ${width} ${height}`, "font-family": "Inter, Helvetica, Arial, sans-serif" },
    shape("rect", { width, height, fill: getComputedStyle(figure.closest(".card, dialog")).backgroundColor }),
    shape(
      "g",
      { transform: `translate(${MARGIN - box.x},${MARGIN - box.y})` },
      ...[...figure.querySelectorAll("figcaption b, .legend > span")].flatMap(labelShapes),
      shape("svg", { x: place.x, y: place.y, width: place.width, height: place.height, overflow: "visible" }, ...shapes),
    ),
  );
}

async function asPng(source) {
  const image = Object.assign(new Image(), { src: source });
  await image.decode();
  const size = { width: PNG_SCALE * image.width, height: PNG_SCALE * image.height };
  const canvas = Object.assign(document.createElement("canvas"), size);
  canvas.getContext("2d").drawImage(image, 0, 0, size.width, size.height);
  return canvas.toDataURL();
}

document.addEventListener("click", async ({ target }) => {
  const format = target.dataset.saveImage;
  if (!format) return;
  const figure = target.closest(".savable").querySelector("figure");
  const name = figure.querySelector("b").textContent.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, "-");
  const svg = `data:image/svg+xml,${encodeURIComponent(new XMLSerializer().serializeToString(svgOf(figure)))}`;
  const href = format === "png" ? await asPng(svg) : svg;
  Object.assign(document.createElement("a"), { href, download: `${name}.${format}` }).click();
});
