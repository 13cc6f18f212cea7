// Draws each figure from the JSON inside it.
"use strict";

// Okabe and Ito's palette, which colour-blind readers can tell apart.
const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555"];

// `step` is the ratio between ticks on a logarithmic axis.
const UNITS = {
  number: { step: 10, smallest: 1, base: 1000, names: [""] },
  seconds: { step: 10, smallest: 1e-9, base: 1000, names: [" ns", " µs", " ms", " s"] },
  bytes: { step: 4, smallest: 1, base: 1024, names: [" B", " KiB", " MiB", " GiB"] },
  bytes_per_second: { step: 10, smallest: 1, base: 1000, names: [" B/s", " KB/s", " MB/s", " GB/s"] },
};

const STROKES = {
  joined_points: { showLine: true, pointRadius: 3.5 },
  points: { showLine: false, pointRadius: 4 },
  line: { showLine: true, pointRadius: 0, borderWidth: 1.5 },
  dashes: { showLine: true, pointRadius: 0, borderWidth: 1.5, borderDash: [6, 4] },
};

function withUnit(value, unit) {
  let scaled = value / unit.smallest;
  let index = 0;
  for (; Math.abs(scaled) >= unit.base * 0.9995 && index + 1 < unit.names.length; ++index) {
    scaled /= unit.base;
  }
  return Number(scaled.toPrecision(3)) + unit.names[index];
}

function scaleFor(axis, values) {
  const unit = UNITS[axis.unit];
  const scale = {
    type: axis.logarithmic ? "logarithmic" : "linear",
    title: { display: true, text: axis.label },
    grid: { color: "#e8ecf0" },
    ticks: { callback: (value) => withUnit(value, unit), maxRotation: 0 },
  };
  if (!axis.logarithmic) {
    if (axis.unit === "bytes") {
      // Decimal steps would give ticks such as 9.77 KiB.
      scale.ticks.stepSize = 2 ** Math.ceil(Math.log2(Math.max(...values) / 8));
    }
    return scale;
  }
  const powers = values.filter((value) => value > 0).map((value) => Math.log(value) / Math.log(unit.step));
  const first = Math.floor(Math.min(...powers) + 1e-9);
  const last = Math.max(first + 1, Math.ceil(Math.max(...powers) - 1e-9));
  const ticks = Array.from({ length: last - first + 1 }, (_, index) => unit.step ** (first + index));
  return {
    ...scale,
    min: ticks[0],
    max: ticks.at(-1),
    afterBuildTicks: (built) => { built.ticks = ticks.map((value) => ({ value })); },
  };
}

function draw(figure) {
  const plot = JSON.parse(figure.querySelector("script").textContent);
  const points = plot.series.flatMap((series) => series.points);
  const datasets = plot.series.map((series) => {
    const colour = COLOURS[series.colour % COLOURS.length];
    return {
      label: series.label, data: series.points, borderColor: colour, backgroundColor: colour,
      borderWidth: 2, clip: 6, ...STROKES[series.stroke],
      pointStyle: STROKES[series.stroke].pointRadius > 0 ? "circle" : "line",
    };
  });
  const describe = ({ dataset, raw }) =>
    `${dataset.label}: ${withUnit(raw.y, UNITS[plot.y.unit])} at ${withUnit(raw.x, UNITS[plot.x.unit])}`;
  // A legend of point styles leaves out the dashes unless it is told.
  const legendItems = (chart) => Chart.defaults.plugins.legend.labels.generateLabels(chart).map(
    (item) => ({ ...item, lineDash: datasets[item.datasetIndex].borderDash ?? [] }));
  new Chart(figure.querySelector("canvas"), {
    type: "scatter",
    data: { datasets },
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: "nearest", intersect: false },
      scales: {
        x: scaleFor(plot.x, points.map((point) => point.x)),
        y: scaleFor(plot.y, points.map((point) => point.y)),
      },
      plugins: {
        legend: { position: "bottom", labels: { usePointStyle: true, generateLabels: legendItems } },
        tooltip: { callbacks: { label: describe } },
      },
    },
  });
}

Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
document.querySelectorAll("figure").forEach(draw);
