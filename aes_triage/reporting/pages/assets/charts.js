// Draws the descriptions that charts.py makes. Series differ in fill, dash or marker as well as in colour.
"use strict";

const INK = "#1c2530", GREY = "#5b6673", RULE = "#e6e9ed", BLUE = "#1d5c9e", AMBER = "#b45f06";

function hatching() {
  const tile = Object.assign(document.createElement("canvas"), { width: 5, height: 5 });
  const pen = tile.getContext("2d");
  pen.strokeStyle = AMBER;
  pen.stroke(new Path2D("M0 5L5 0M-1 1L1 -1M4 6L6 4"));
  return pen.createPattern(tile, "repeat");
}

const bar = (backgroundColor, borderColor) =>
  ({ backgroundColor, borderColor, borderWidth: 1, pointStyle: "rect", maxBarThickness: 44 });
const line = (borderColor, borderDash, more) =>
  ({ showLine: true, borderColor, borderDash, borderWidth: 2, pointRadius: 0, pointStyle: "line", ...more });
const marks = (pointStyle, pointRadius, borderColor, backgroundColor, more) =>
  ({ pointStyle, pointRadius, pointHoverRadius: pointRadius, borderColor, backgroundColor, ...more });

const LOOKS = {
  solid: bar(BLUE, BLUE),
  hollow: bar("#e9ecf0", GREY),
  hatched: bar(hatching(), AMBER),
  line: line(BLUE, []),
  dashed: line(AMBER, [6, 4]),
  dotted: line(INK, [2, 3]),
  guide: line(GREY, [3, 3], { borderWidth: 1 }),
  marked: line(BLUE, [], { pointRadius: 3, pointStyle: "circle", backgroundColor: BLUE, order: -1 }),
  dots: marks("circle", 2.5, "transparent", BLUE + "b0"),
  crosses: marks("crossRot", 3.5, AMBER, AMBER, { borderWidth: 1.2 }),
  ring: marks("circle", 9, INK, "transparent", { borderWidth: 1.5, order: -1 }),
  handle: marks("rectRot", 6, INK, INK, { order: -2 }),
};

const written = (value, axis) => `${+(axis.percent ? value * 100 : value).toPrecision(3)}${axis.percent ? "%" : ""}`;

function scale(axis, named, stacked) {
  const shorten = function (index) {
    const label = this.getLabelForValue(index);
    if (axis.title && label.includes("–") && named.length > 6) return label.split(/(?<=–)/);
    return label.length > 18 ? label.slice(0, 17) + "…" : label;
  };
  return {
    stacked,
    reverse: axis.reverse,
    min: axis.min,
    max: axis.max,
    title: { display: Boolean(axis.title), text: axis.title },
    grid: { display: !named, color: RULE, drawTicks: false },
    border: { color: "#b9c0c9" },
    ticks: named
      ? { padding: 4, maxRotation: 0, autoSkip: Boolean(axis.title), autoSkipPadding: 3, callback: shorten }
      : { padding: 6, maxRotation: 0, maxTicksLimit: 6, callback: (value) => written(value, axis) },
  };
}

// The legend shows each series' own dash pattern, which Chart.js leaves out for point styles.
function legendLabels(chart) {
  const labels = Chart.defaults.plugins.legend.labels.generateLabels(chart);
  return labels
    .map((label) => ({ ...label, lineDash: chart.data.datasets[label.datasetIndex].borderDash }))
    .sort((one, other) => one.datasetIndex - other.datasetIndex);
}

const roomUnderLegend = {
  beforeInit({ legend }) {
    const fit = legend.fit.bind(legend);
    legend.fit = () => (fit(), (legend.height += 8));
  },
};

function draw(canvas) {
  const { labels, series, x, y, stacked, sideways } = JSON.parse(canvas.dataset.chart);
  const scales = [scale(x, labels, stacked), scale(y, false, stacked)];
  const describe = ({ dataset, raw }) =>
    `${dataset.label}: ${labels ? written(raw, y) : `${written(raw[0], x)}, ${written(raw[1], y)}`}`;
  return new Chart(canvas, {
    type: labels ? "bar" : "scatter",
    plugins: [roomUnderLegend],
    data: { labels, datasets: series.map(({ name, look, data }) => ({ label: name, data, clip: 12, ...LOOKS[look] })) },
    options: {
      animation: false,
      maintainAspectRatio: false,
      devicePixelRatio: 2,
      indexAxis: sideways ? "y" : "x",
      interaction: { mode: "nearest", intersect: false },
      scales: sideways ? { y: scales[0], x: scales[1] } : { x: scales[0], y: scales[1] },
      plugins: {
        tooltip: { displayColors: false, callbacks: { label: describe } },
        legend: { align: "start", labels: { usePointStyle: true, boxHeight: 9, generateLabels: legendLabels } },
      },
    },
  });
}

Chart.defaults.color = GREY;
Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
