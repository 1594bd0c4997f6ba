// What a <rho-chart> shows on its canvas, as SVG paths and text. Scales, ticks and strokes are read from its uPlot.

export function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined) element.setAttribute(name, typeof value === "number" ? +value.toFixed(2) : value);
  }
  element.append(...children);
  return element;
}

/** Text whose middle is at `y`. Many viewers ignore a baseline, so it is moved by hand. */
export const lettering = (text, attributes) => shape("text", { dy: "0.35em", ...attributes }, text);

const through = (points) => `M${points.map((point) => point.map((each) => +each.toFixed(2))).join("L")}`;

export function chartShapes(chart) {
  const { plot } = chart;
  const spec = JSON.parse(chart.dataset.spec);
  const em = parseFloat(getComputedStyle(chart).fontSize);
  const [left, top, width, height] = ["left", "top", "width", "height"].map((name) => plot.bbox[name] / uPlot.pxRatio);
  const [right, bottom] = [left + width, top + height];
  const xOf = (value) => left + plot.valToPos(value, "x");
  const yOf = (value, scale) => top + plot.valToPos(value, scale);
  const pointsOf = (values, scale) => values.flatMap((value, at) => (value === null ? [] : [[xOf(spec.x[at]), yOf(value, scale)]]));

  // uPlot has no public way to read the ticks that it chose.
  function axisShapes({ _splits: ticks, _values: labels, scale, grid, stroke }) {
    const look = { fill: stroke(), "font-size": em };
    return (ticks ?? []).flatMap((value, at) => {
      const label = labels[at] ?? "";
      if (scale === "x") return [lettering(label, { ...look, x: xOf(value), y: bottom + 3 + em / 2, "text-anchor": "middle" })];
      const y = yOf(value, scale);
      const place = scale === "y" ? { x: left - 3, "text-anchor": "end" } : { x: right + 3 };
      const rule = grid.show ? [shape("path", { d: through([[left, y], [right, y]]), stroke: grid.stroke() })] : [];
      return [...rule, lettering(label, { ...look, ...place, y })];
    });
  }

  function seriesShapes({ values, look, low, high }, drawn) {
    const [points, colour] = [pointsOf(values, drawn.scale), drawn.stroke()];
    if (!points.length) return [];
    const edge = low ? [...pointsOf(high, drawn.scale), ...pointsOf(low, drawn.scale).reverse()] : [];
    const band = edge.length ? [shape("path", { d: `${through(edge)}Z`, fill: colour, "fill-opacity": 0.18 })] : [];
    if (look === "points") return [...band, ...points.map(([cx, cy]) => shape("circle", { cx, cy, r: 2.5, fill: colour }))];
    let line = { d: through(points), "stroke-width": drawn.width, "stroke-dasharray": drawn.dash?.join(" ") };
    if (look === "steps") line.d = through(points.flatMap(([x, y], at) => [[x, y], [points[at + 1]?.[0] ?? x, y]]));
    if (look === "bars") {
      const floor = Math.min(yOf(0, drawn.scale), bottom);
      const d = points.map(([x, y]) => through([[x, floor], [x, y]])).join("");
      line = { d, "stroke-width": Math.min(0.7 * (xOf(1) - xOf(0)), 40) };
    }
    return [...band, shape("path", { ...line, fill: "none", stroke: colour, "stroke-linejoin": "round" })];
  }

  const lines = plot.series.filter((each) => each.isMain); // The others are the edges of bands.
  const title = { x: left + width / 2, y: plot.height - 0.75 * em, fill: plot.axes[0].stroke(), "font-size": em, "text-anchor": "middle" };
  return [
    ...plot.axes.flatMap(axisShapes),
    ...(spec.x_label ? [lettering(spec.x_label, title)] : []),
    ...spec.series.map((each, at) => shape("g", {}, shape("title", {}, each.label), ...seriesShapes(each, lines[at]))),
  ];
}
