// <rho-chart data-spec="…"> draws a `Chart` of app/display/charts.py, and follows its attribute and its size.
const DASHES = { dashed: [5, 4], dotted: [2, 3] };
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 4 });
const whole = new Intl.NumberFormat("en");
const dark = matchMedia("(prefers-color-scheme: dark)");

function tick(value) {
  if (value === null) return "";
  const size = Math.abs(value);
  const text = size && (size < 1e-3 || size >= 1e15) ? value.toExponential(1).replace("+", "") : compact.format(value + 0);
  return text.replace("K", "k").replaceAll("-", "−");
}

// Compact labels would repeat, or round away the differences, where the range is narrow beside the values.
function ticks(plot, values, axis) {
  const { min, max } = plot.scales[plot.axes[axis].scale];
  const size = Math.max(-min, max);
  if (max - min > 0.05 * size) return values.map(tick);
  const digits = Math.min(15, 3 + Math.ceil(Math.log10(size / (max - min))));
  return values.map((value) => (Number.isInteger(value) && size < 1e15 ? whole.format(value) : `${+value.toPrecision(digits)}`).replaceAll("-", "−"));
}

/** Round values from `low` to `high`: about as many as there is `room` for, and at least two. */
function roundValues(low, high, room) {
  const least = high / room - low / room;
  const power = 10 ** Math.floor(Math.log10(least));
  if (!(power > 0 && power < Infinity)) return [];
  const multiples = (step) => {
    const first = Math.ceil(low / step - 1e-9);
    const length = Math.floor(high / step + 1e-9) - first + 1;
    return Array.from({ length }, (_, index) => +((first + index) * step).toPrecision(15));
  };
  const steps = [0.5, 1, 2, 5, 10].map((factor) => factor * power);
  const roomy = steps.findIndex((step) => step >= least);
  return steps.slice(0, roomy + 1).map(multiples).findLast((values) => values.length > 1) ?? [];
}

/** Zero, and on each side of it the largest value of one digit that is within `reach`. */
function aroundZero(reach) {
  const [digits, exponent] = reach.toExponential().split("e");
  const value = +`${digits[0]}e${exponent}`;
  return [-value, 0, value];
}

// An axis is as wide as its longest label needs. Short ones share one width, so that a chart keeps still during Play.
const widthOfLabels = (em) => (_, labels) => 0.66 * em * Math.max(5, ...(labels ?? []).map((label) => label.length)) + 5;

class RhoChart extends HTMLElement {
  static observedAttributes = ["data-spec"];
  #plot;
  #shape;
  #spec;
  #fontSize;
  #resizing = new ResizeObserver(() => {
    if (this.#fontSize === parseFloat(getComputedStyle(this).fontSize)) this.#plot?.setSize(this.#size);
    else this.#restyle();
  });
  #restyle = () => {
    this.#shape = null;
    this.#draw();
  };

  connectedCallback() {
    this.#draw();
    this.#resizing.observe(this);
    dark.addEventListener("change", this.#restyle);
  }

  disconnectedCallback() {
    this.#resizing.disconnect();
    dark.removeEventListener("change", this.#restyle);
    this.#plot?.destroy();
    this.#plot = this.#shape = null;
  }

  attributeChangedCallback() {
    if (this.#plot) this.#draw();
  }

  /** The uPlot that is on screen, from which chart-shapes.js makes a vector copy. */
  get plot() {
    return this.#plot;
  }

  get #size() {
    return { width: this.clientWidth, height: this.clientHeight };
  }

  #draw() {
    const spec = (this.#spec = JSON.parse(this.dataset.spec));
    const data = [spec.x, ...spec.series.flatMap(({ values, low, high }) => (low ? [values, high, low] : [values]))];
    const shape = JSON.stringify(spec, (key, value) => (["x", "values", "low", "high"].includes(key) ? !!value : value));
    if (shape === this.#shape) return this.#plot.setData(data);
    this.#plot?.destroy();
    this.#shape = shape;
    this.#plot = new uPlot(this.#options(spec), data, this);
    if (spec.pick && !this.closest("dialog")) this.#plot.over.addEventListener("click", () => this.#pick());
  }

  #pick() {
    const x = this.#plot.posToVal(this.#plot.cursor.left, "x");
    const detail = this.#spec.pick + Math.max(0, Math.round(x));
    this.dispatchEvent(new CustomEvent("chart:pick", { detail, bubbles: true }));
  }

  // A variable may hold light-dark(), which only a real property resolves.
  #colour(name) {
    this.style.color = `var(--${name})`;
    return getComputedStyle(this).color;
  }

  #options(spec) {
    // Lines and spacing grow with the type, which is larger in the presenter's view.
    const em = (this.#fontSize = parseFloat(getComputedStyle(this).fontSize));
    const font = `${em}px Inter, system-ui, sans-serif`;
    const series = [{}];
    const bands = [];
    for (const each of spec.series) {
      const stroke = this.#colour(each.colour);
      const common = { scale: each.right_axis ? "right" : "y", spanGaps: true, points: { show: false } };
      const looks = {
        bars: { paths: uPlot.paths.bars({ size: [0.7, 40] }), fill: stroke, width: 0 },
        steps: { paths: uPlot.paths.stepped({ align: 1 }) },
        points: { paths: () => null, points: { show: true, size: 5, fill: stroke } },
      };
      series.push({ ...common, isMain: true, stroke, width: em / 7, dash: DASHES[each.look]?.map((length) => (length * em) / 11), ...looks[each.look] });
      if (each.low) {
        series.push({ ...common, width: 0 }, { ...common, width: 0 });
        const fill = stroke.replace("rgb(", "rgba(").replace(")", ", 0.18)");
        bands.push({ series: [series.length - 2, series.length - 1], fill });
      }
    }

    const axis = { stroke: this.#colour("muted"), font, ticks: { show: false }, gap: 3, values: ticks };
    // uPlot finds no ticks for the tiniest and largest ranges, and then leaves the axis out. One huge increment always fits.
    const splits = (plot, _, low, high) => (spec.around_zero ? aroundZero(high) : roundValues(low, high, Math.max(2, (plot.height - 3 * em) / (2.4 * em))));
    const upright = { ...axis, splits, incrs: [Number.MAX_VALUE], size: widthOfLabels(em), grid: { stroke: this.#colour("rule"), width: 1 } };
    const label = spec.x_label ? { label: spec.x_label, labelFont: font, labelSize: 1.5 * em } : {};
    const isCounted = spec.pick || (!spec.log_x && spec.x.every(Number.isInteger));
    const steps = isCounted ? { incrs: [...Array(16).keys()].flatMap((power) => [1, 2, 5].map((n) => n * 10 ** power)) } : {};
    const axes = [{ ...axis, ...label, ...steps, size: 2 * em, space: 6.4 * em, grid: { show: false } }, upright];
    if (spec.series.some((each) => each.right_axis)) axes.push({ ...upright, scale: "right", side: 1, grid: { show: false } });

    const edge = spec.series.some((each) => each.look === "bars") ? 0.6 : 0;
    const allOfX = ({ data: [x] }) => [x[0] - edge, (x.at(-1) > x[0] ? x.at(-1) : x[0] + 1) + edge];
    const x = spec.log_x ? { distr: 3 } : { range: allOfX };
    const range = (_, low, high) => {
      const reach = Math.max(-low, high) || 1;
      if (spec.around_zero) return [-1.05 * reach, 1.05 * reach];
      return !low && !high ? [0, 1] : uPlot.rangeNum(low, high, 0.1, true);
    };
    return {
      ...this.#size,
      series,
      bands,
      axes,
      scales: { x: { time: false, ...x }, y: { range }, right: { range } },
      padding: [0.7 * em, axes.length > 2 ? 0 : (spec.around_zero ? 2.8 : 1.5) * em, 0, 0],
      legend: { show: false },
      cursor: { x: !!spec.pick, y: false, points: { show: false }, drag: { x: false, setScale: false } },
    };
  }
}

customElements.define("rho-chart", RhoChart);
